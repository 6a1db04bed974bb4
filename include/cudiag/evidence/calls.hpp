// Launches, and the calls that failed.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cudiag/evidence/machine.hpp"
#include "cudiag/evidence/memory.hpp"
#include "cudiag/evidence/site.hpp"
#include "cudiag/record.hpp"

namespace cudiag {

struct Status {
    Library library = Library::runtime;
    int code = 0;
    std::string name;
    std::string message;  // as CUDA words it; may be empty
};

struct Kernel {
    std::string mangled;
    std::string name;  // short enough for one line
};

struct GraphKernel {
    Kernel kernel;
    Site site;
};

struct Launch;

struct Graph {
    Site capture;
    std::vector<GraphKernel> kernels;
    bool is_complete = false;
    bool is_built = false;      // node by node; `capture` is then where it was instantiated
    std::vector<Launch> nodes;  // its kernels with their arguments; only of a suspect
    bool has_all_nodes = false;
};

// The call of cuBLAS that a kernel was launched for.
struct Product {
    std::string function;
    record::ProductCall call{};
};

struct Launch {
    std::uint64_t number = 0;
    std::uint64_t repeats = 1;  // launches of this kernel from this place that it stands for
    Kernel kernel;
    std::optional<Graph> graph;
    Site site;
    record::LaunchShape shape{};
    int device = -1;
    std::uint64_t stream = 0;
    std::uint32_t thread = 0;
    bool finished = false;
    bool has_marker = false;
    bool has_returned = true;     // from its call, without a fault
    bool has_sound_ends = false;  // a copy whose memory stayed allocated until the fault
    record::Lapses lapses = 0;
    std::optional<std::int64_t> index_limit;
    std::optional<record::ValueScan> scan;
    std::string message;                    // that the kernel prints if its check fails
    std::vector<PointerArgument> pointers;  // only of a suspect, as is all that follows
    std::vector<ScalarArgument> scalars;
    std::vector<std::string> unread;  // the arguments that may hold more pointers
    bool has_unknown_parameters = false;
    bool declares_dynamic_shared = false;  // its source has an extern __shared__ array
    std::optional<Product> product;
    std::uint64_t nth = 0;  // of this kernel's launches from this place, from 1; 0 if not known
    bool may_be_later = false;
};

struct Capture {
    std::uint64_t id = 0;
    Site site;
    std::uint32_t thread = 0;
    bool has_rivals = false;  // other captures were in progress too
};

// A failure of the dynamic loader is a FailedCall of this name, with the loader's message as its detail.
constexpr std::string_view loader_call = "dlopen";

// What the program did after a call's latest failure.
struct Sequel {
    bool work_followed = false;      // CUDA work succeeded, on any thread
    bool thread_went_on = false;     // and on the call's own
    bool place_succeeded = false;    // the same call, reached in the same way
    bool line_succeeded = false;     // the next such call came from the same line of the user's, in any way
    bool subject_succeeded = false;  // the same function, for the same kernel or addresses
    bool was_cleared = false;        // by cudaGetLastError, before any other work
    bool was_returned_late = false;  // by the check of later work, and nothing was done since
    std::optional<Site> check;       // that returned it
};

// A call that the program made. Failures of lower layers beneath it are folded in.
struct FailedCall {
    std::string function;
    Status status;
    std::vector<Status> beneath;
    std::optional<Status> context_fault;
    Site site;
    std::uint64_t count = 1;
    std::uint64_t position = 0;  // of its latest time, among all failures
    std::vector<std::uint64_t> arguments;
    std::string detail;  // the driver's log or the library's own message
    int device = -1;
    std::optional<std::string> visible_devices;
    std::uint64_t free_bytes = 0, total_bytes = 0;
    bool is_launch = false;
    Kernel kernel;
    record::LaunchShape shape{};
    std::optional<GpuCode> code;
    std::uint32_t thread = 0;
    record::LaunchLimits limits{.stream_device = -1};
    std::optional<Capture> capture;
    std::optional<Holdings> holdings;
    std::vector<PointerArgument> pointers;  // of a copy, a fill or a free
    Sequel sequel;
};

// The program has waited past the stall time, and its stream has not moved.
struct Hang {
    std::vector<Launch> suspects;  // that may be running, oldest first; never none
    bool is_complete = true;       // else there were more
    bool has_markers = false;      // else work that has finished may be among them
    std::int64_t waited_ms = 0;
    std::optional<std::int64_t> ran_ms;  // at least
    // Of the first suspect's kernel.
    std::uint64_t earlier_runs = 0, timed_runs = 0;
    std::int64_t longest_run_us = 0;  // of the timed ones, at most
    bool has_unknown_end = false;     // the process was killed, perhaps as soon as the wait had begun
};

// The first sticky error.
struct Fault {
    Status status;
    std::vector<FailedCall> consequences;  // the first is where it surfaced
    std::vector<Launch> suspects;          // work not known to have finished, oldest first
    bool pageable_is_legal = true;         // for this GPU
    bool has_all_allocations = true;
    bool history_is_complete = true;      // else there were more suspects
    std::uint64_t position = UINT64_MAX;  // among all failures
    bool work_followed = false;           // in another context
};

}  // namespace cudiag
