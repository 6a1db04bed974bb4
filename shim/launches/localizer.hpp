// What the mode adds around one launch, so that a fault can be tied to it: `sync` waits, and markers stand in
// wherever there is no wait.
#pragma once

#include "arguments/values.hpp"
#include "driver/handles.hpp"
#include "streams/order.hpp"

namespace cudiag::shim {

struct Work {
    Word handle;   // of its stream
    Word context;  // the current one
    record::Work kind;
    WaitsFor waits_for;
    bool may_follow_unseen_work;
};

// Call the steps in the order in which they stand.
class Localizer : Pinned {
public:
    Localizer(record::Stream& stream, const Work& work) : stream_(stream), work_(work) {}

    // Leaves nothing that the launch could be mistaken for, or else a marker between the two. `checked` is null for a
    // kernel that checks no values. Returns a fault that it found, which the launch is then innocent of, or 0.
    int make_way(const CheckedTensors* checked, record::Launch& launch, Word number);

    void note_enqueued(record::Launch& launch);

    // `is_done` if the call itself waited for its work. Returns a fault that the shim's wait found, or 0.
    int follow_up(bool is_done);

    bool has_finished() const { return has_finished_; }
    bool has_marker() const { return has_marker_; }
    record::Lapses lapses() const { return lapses_; }

private:
    int wait_for_earlier_work(bool checks_values);
    int wait_for_other_streams();
    int wait_for_own_stream(bool checks_values);
    int wait_for_it();
    void give_up(record::Stream& stream, record::Lapses why);
    bool read_values(const CheckedTensors& checked, record::Launch& launch, Word number);
    bool add_fence_ahead();
    void mark();
    Word done_ticket() const;

    record::Stream& stream_;
    Work work_;
    ImplicitOrder implicit_;
    Word ticket_ahead_ = 0;  // the newest that was enqueued before the launch
    Word ticket_ = 0;
    record::Lapses lapses_ = 0;
    record::Lapses no_markers_ = 0;  // why this stream can have none now
    bool is_prepared_ = false;
    bool is_behind_work_ = false;
    bool has_finished_ = false;
    bool has_marker_ = false;
};

}  // namespace cudiag::shim
