// Who a process was, and what it ran with.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cudiag/evidence/site.hpp"
#include "cudiag/record.hpp"

namespace cudiag {

// What a report that is to be posted must not show.
struct Identity {
    std::string user, home;
    std::string real_home;  // empty unless `home` leads through a link
};

// Begins an exception that did not cause the final one: it was only being handled at the time.
constexpr std::string_view context_mark = "while handling ";

struct Process {
    int pid = 0;
    std::string host, executable, python_version;
    std::optional<int> rank;
    std::int64_t started_ms = 0;
    Mode mode = Mode::sync;
    std::int64_t deadline_ms = 0, scan_mib = 0;  // of `sync`
    std::string layer_ahead, layer_beneath;      // other preloaded files that stand in for the driver
    bool has_unknown_python = false;
    bool forked_after_init = false;
    record::Ending ending = record::Ending::unknown;
    int ending_code = 0;
    bool command_succeeded = false;  // the whole of what `cudiag run` ran
    bool lives_on = false;           // after its fault
    std::vector<std::string> cuda_libraries;
    int runtime_major = 0;
    std::string pytorch_version;
    std::map<std::string, std::string> variables;  // of the environment, from an allow-list
    std::vector<std::string> command;
    Identity identity;
    std::string driver_release;                           // 580.65.06
    std::map<std::string, std::string> library_versions;  // by path
    std::map<std::string, std::string> packages;          // versions of the Python frameworks in use, by name
    // "Type: message" of the exception that ended the process, or failing that one of its threads; then its causes and
    // contexts. Empty if there was none, or if the companion did not see it.
    std::vector<std::string> exceptions;
    std::optional<Frame> raised_at;  // the user's innermost line in its traceback

    // Empty if it is unset.
    std::string variable(const std::string& name) const { return variables.contains(name) ? variables.at(name) : ""; }
};

}  // namespace cudiag
