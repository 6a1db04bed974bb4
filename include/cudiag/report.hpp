// What the analyzers conclude, and all that is stored or shown. report/json/members.hpp names its members in JSON.
#pragma once

#include "cudiag/evidence/job.hpp"
#include "cudiag/evidence/process.hpp"
#include "cudiag/finding.hpp"

namespace cudiag {

constexpr auto mode_names = std::to_array<std::string_view>({"sync", "async", "off"});

using Rows = std::vector<std::vector<std::string>>;

struct Table {
    std::string title;
    std::vector<std::string> columns;
    Rows rows;
    bool comes_first = false;  // before the findings
};

struct ListedGpu {
    std::string name, arch;
    // Only a check-up gives the rest.
    std::optional<std::string> uuid;
    std::uint64_t memory_bytes = 0;
    std::optional<int> ordinal;
};

struct ListedLibrary {
    std::string path, version;
};

enum class Blame : std::uint8_t { none, suspect, culprit };
constexpr auto blame_names = std::to_array<std::string_view>({"", "suspect", "culprit"});

struct ListedLaunch {
    std::string kernel;
    std::vector<std::uint64_t> grid, block;
    int device = -1;
    std::optional<Frame> place;
    Blame blame = Blame::none;
    bool was_refused = false;  // then it has none of the rest
    std::optional<std::uint64_t> number, thread;
    std::string stream;
    std::optional<bool> finished;
    std::string operation, module;
};

struct ListedProcess {
    int pid = 0;
    Mode mode = Mode::sync;
    std::string host;
    std::optional<int> rank;
    Identity identity;
    std::string executable;
    std::vector<std::string> arguments;  // never stored: masking turns them into `command`
    std::string command;
    std::optional<int> exit_status, signal;
    std::string python, pytorch;
    std::map<std::string, std::string> packages;
    std::string driver, driver_cuda;
    std::optional<std::string> visible_devices;
    std::vector<ListedGpu> gpus;
    std::vector<ListedLibrary> libraries;
    std::map<std::string, std::string> variables;
    std::vector<ListedLaunch> launches;
    Job job;
    std::vector<std::string> exceptions;
    std::optional<Frame> raised_at;
};

// Ranks that ended alike.
struct RankGroup {
    // Those to blame come first.
    enum class Kind : std::uint8_t {
        failed,
        diverged,
        behind,
        missing,
        stopped_by,
        waiting_for,
        nccl_failed,
        exited,
        stalled,
        stopped,
        running,
        succeeded
    };

    Kind kind = Kind::failed;
    std::uint64_t count = 0;
    std::string outcome, ranks;
    std::string who;  // not stored: the table of ranks has it
};

struct ListedJob {
    std::string id, scheduler;
    std::uint64_t process_count = 0;
    std::vector<RankGroup> groups;
};

struct NodeComparison {
    struct Side {
        std::vector<std::string> hosts;
    };

    std::string cause;
    Side failed, ran;
    std::string summary;                  // empty if no other node ran
    std::vector<std::string> directives;  // lines for a batch script
};

struct ListedMachine {
    struct Driver {
        std::string path, version, cuda, kernel_module;
    };

    std::string host;
    Driver driver;
    std::vector<ListedGpu> gpus;
    std::optional<std::string> visible_devices;
};

struct ListedBinary {
    std::string path;
    std::vector<std::string> cubin, ptx;
    std::optional<std::map<std::string, std::string>> runs_on;   // by a GPU's architecture
    std::optional<std::map<std::string, std::uint64_t>> images;  // how many it holds of each target
};

// Of a report with no process: whose names must not be posted.
struct Writer {
    Identity identity;
    std::string host;
};

// What a script should do about the job.
enum class Action : std::uint8_t { none, stop, retry, exclude_node };
constexpr auto action_names = std::to_array<std::string_view>({"none", "stop", "retry", "exclude-node"});

struct Report {
    static constexpr int format = 1;

    std::vector<Finding> findings;  // likeliest first
    std::string verdict;            // what to say if there is none
    std::vector<Table> tables;
    std::vector<ListedProcess> processes;
    std::optional<Writer> written_by;
    std::vector<std::string> hosts;
    std::vector<ListedJob> jobs;
    std::vector<NodeComparison> nodes;
    std::optional<ListedMachine> machine;
    std::optional<std::vector<ListedBinary>> binaries;
    std::vector<std::string> notes;
    Action action = Action::none;
    std::vector<std::string> exclude;     // hosts
    std::vector<Finding> recovered_from;  // by an elastic job whose last attempt ran to the end
};

}  // namespace cudiag
