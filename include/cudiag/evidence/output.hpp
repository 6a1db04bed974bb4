// What a program printed.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cudiag/evidence/calls.hpp"
#include "cudiag/evidence/job.hpp"
#include "cudiag/message_rules.hpp"

namespace cudiag {

struct Assertion {
    std::string file;
    int line = 0;
    std::string function, condition;
    std::uint64_t count = 0;
};

// The figures of an out-of-memory message, in bytes.
struct MemoryFigures {
    std::optional<std::uint64_t> requested, free, total;
    std::optional<std::uint64_t> allocated;  // in the framework's live tensors
    std::optional<std::uint64_t> reserved;   // by the framework's allocator, `allocated` included
    std::optional<std::uint64_t> process;    // all that this process holds
    std::optional<std::uint64_t> allowed;    // a cap that the program set itself
    std::map<int, std::uint64_t> by_pid;     // in a container, this process may be among them
    int device = -1;
};

// A passage that one of the message rules recognised. Its repeats by one rank are folded into it.
struct Message {
    const MessageRule* rule = nullptr;
    std::string file;                               // empty when there is only one text
    std::uint64_t line = 0, count = 1;              // lines count from 1
    std::uint64_t position = 0, last_position = 0;  // of its first and latest time, in bytes of all the text
    std::string quote;                              // its line, cut down to what matters
    std::map<std::string, std::string> values;      // what the rule's pattern captured
    std::map<std::string, std::string> clues;       // by name, the words around it that bear on its meaning
    std::optional<Status> status;
    std::optional<Assertion> assertion;
    std::optional<MemoryFigures> memory;
    std::optional<int> rank;
    std::string host, call;
    Site site;  // of the traceback that it ends
};

// What a text says of the program's build. The rest of its setting is in the Evidence's machine and process.
struct Setting {
    int build_cuda = 0;     // 12010
    std::string build_tag;  // 121 of +cu121
    std::vector<std::string> archs;
    std::map<std::string, std::size_t> stated_in;  // by the name of a value, the message that it was taken from
};

// A line that tells of a step, an epoch or a loss.
struct ProgressLine {
    std::string file;
    std::uint64_t position = 0;
    std::optional<int> rank;
};

// A progress bar is drawn again as its program dies, so it takes this many such lines to show that work went on.
constexpr std::size_t steady_progress = 3;

struct Output {
    std::vector<Assertion> assertions;
    std::vector<Message> messages;               // in the text's order
    std::optional<MemoryFigures> out_of_memory;  // of the last such message
    Setting setting;
    std::vector<Member> ranks;           // those that say how many collectives they have enqueued
    std::uint64_t unread_bytes = 0;      // printed faster than they could be searched
    std::vector<ProgressLine> progress;  // in order: the last few before each failure, and before the end
    std::string final_error;             // the last exception and its causes, or else the last lines
    std::string final_context;           // the exceptions that were being handled when it was raised
    std::string final_frames;            // of all these
    std::string last_line;
    std::uint64_t final_position = 0;  // of the last traceback
    bool final_error_is_exception = false;
    bool holds_diagnosis = false;        // a process under cudiag has reported for itself
    bool messages_were_dropped = false;  // there were more kinds than are kept
    bool is_given_log = false;           // the user handed it in, so the program's end is not known
};

}  // namespace cudiag
