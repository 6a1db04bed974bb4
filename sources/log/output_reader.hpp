// Follows what a program printed, in bounded memory, for the messages that the rules know and the last error.
#pragma once

#include <string_view>

#include "cudiag/evidence.hpp"
#include "sources/log/markup.hpp"
#include "sources/log/message_list.hpp"
#include "sources/log/phrase_finder.hpp"

namespace cudiag {

// The result does not depend on the pieces in which the text arrives.
class OutputReader {
public:
    // The messages point into the rules, which must last as long as the program.
    explicit OutputReader(const MessageRules& rules) : rules_(rules) {}

    void add(std::string_view bytes);

    // So many bytes will not be added. What follows is not read as going on from what came before.
    void skip(std::uint64_t bytes);

    // What follows is another file, whose messages are known by this name.
    void start_file(std::string name);

    Output finish();

private:
    void scan(std::size_t end);
    void take(const Rulebook& book, const PhraseFinder::Hit& hit);
    std::uint64_t line_at(std::size_t offset);
    void finish_file(bool is_the_end);
    void drop_text(bool is_the_end);

    const MessageRules& rules_;
    MarkupFilter filter_;
    MessageList messages_;
    std::string text_;           // the latest part
    std::uint64_t dropped_ = 0;  // the bytes before it
    std::uint64_t skipped_ = 0;
    std::size_t scanned_ = 0, counted_ = 0;
    std::uint64_t line_ = 1;  // at `counted_`
    std::vector<PhraseFinder::Hit> hits_;
    std::vector<std::uint64_t> seen_up_to_;  // by rule
    bool is_notebook_ = false, is_in_cell_source_ = false;
};

// For a log that stands alone. Fills `output`, with `is_given_log` set, and as far as the text tells:
// - `machine.visible`: the one GPU that it is about, with an empty name or an `arch` of 0 if it gives only the other
// - `machine.driver_version`, `process.pytorch_version`, `job.world_size` and `job.scheduler`
// - `process.packages`, without versions, and `machine.host`, only to say that it was a container
// - `machine.platform`: x86_64, unless it shows ARM
Evidence evidence_from(Output output);

}  // namespace cudiag
