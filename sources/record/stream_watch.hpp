// How far a process's streams have come. One that is blocked in a wait cannot write that into its record, so its
// markers are read from outside.
#pragma once

#include <map>

#include "sources/record/files.hpp"

namespace cudiag {

class StreamWatch {
public:
    struct Stream {
        std::uint64_t completed = 0;
        std::optional<std::int64_t> still_since_ms;  // unknown if it had moved before the first look
        bool has_unfinished_launch = false;
    };

    explicit StreamWatch(std::int64_t stall_ms) : stall_ms_(stall_ms) {}

    // What the record itself says, as of `at_ms`.
    static StreamWatch in_record(const RecordView& view, std::int64_t at_ms);

    // Of a living process. Each look adds to the earlier ones.
    void look(const Pulse& pulse);

    // Cheap. Only the whole record can tell more.
    bool may_hang() const;

    bool has_long_wait() const { return has_long_wait_; }
    bool is_stuck(std::size_t slot) const;
    bool has_stopped_launching() const { return at_ms_ > launched_ms_; }
    bool has_markers() const { return has_markers_; }
    std::int64_t at_ms() const { return at_ms_; }
    std::int64_t stall_ms() const { return stall_ms_; }
    const std::vector<Stream>& streams() const { return streams_; }

private:
    struct Markers {
        std::map<std::size_t, std::uint64_t> tickets;  // by slot, where one could be read
        bool is_process_gone = false;
    };

    Markers read_markers(const Pulse& pulse) const;
    void see(std::span<const record::Stream> streams, std::span<const record::Wait> waits, const Markers& markers);

    std::int64_t stall_ms_;
    std::int64_t at_ms_ = 0;
    std::int64_t launched_ms_ = 0;  // when a look last found new launches
    std::uint64_t launches_ = 0;
    std::vector<Stream> streams_;
    bool has_markers_ = false, has_long_wait_ = false;
};

}  // namespace cudiag
