// What the shim writes while the program runs and `cudiag` reads afterwards: one fixed-size block.
// record_sections.hpp says how it may grow. Any other change needs a new `format_version`, and an upgrade.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "cudiag/api.hpp"
#include "cudiag/record_companion.hpp"
#include "cudiag/record_job.hpp"
#include "cudiag/record_lapses.hpp"
#include "cudiag/record_memory.hpp"
#include "cudiag/record_parameters.hpp"
#include "cudiag/record_sections.hpp"
#include "cudiag/record_waits.hpp"

namespace cudiag::record {

constexpr std::array<char, 8> magic{'c', 'u', 'd', 'i', 'a', 'g', '\0', 'R'};
constexpr std::uint32_t format_version = 2;

// Records lie in the temporary folder as PREFIX...SUFFIX. A process holds flock() on its own while it lives.
constexpr std::string_view file_prefix = "cudiag-";
constexpr std::string_view file_suffix = ".record";
// A GPU core dump whose place cudiag chose lies beside its record, as RECORD.NUMBERS.PID and this.
constexpr std::string_view dump_suffix = ".nvcudmp";

// `cudiag run` holds flock() on a marker file, whose path is in this variable. Records of that run
// are named after the marker. `run` makes a record read-only once it holds it open.
constexpr const char* marker_variable = "CUDIAG_RUN";
constexpr std::string_view marker_suffix = ".run";

struct MarkerFile {
    std::uint32_t has_used_cuda;
    std::uint32_t bell;  // a futex: whoever has news for `run` sets it and wakes it
};

struct Blob {  // `size` bytes follow
    std::uint32_t size;
    std::uint32_t checksum;  // the low half of hash_bytes()
};

struct PythonFrame {
    Ref file;
    Ref function;
    std::int32_t line;
};

// The bytes of its line that a frame is evaluating, from 0; both are 0 where that is not known. A stack's frames may be
// followed by the Ref of a list of these, which is shorter than a frame and so is never taken for one.
struct PythonSpan {
    std::uint16_t begin, end;
};

// A stack's addresses belong to the newest Module that covers them and lies before it in the arena.
struct Module {
    Ref previous;
    Ref path;
    std::uint64_t bias, begin, end;
};

struct CapturedKernel {
    Ref kernel;  // here and below, its mangled name
    Site site;
};

struct Graph {
    Site capture;            // or where it was instantiated, if it `is_built`
    Ref kernels;             // distinct CapturedKernels; a copy goes by the name of its function
    std::uint32_t left_out;  // nodes beyond what `kernels` can hold, or that cannot be looked into
    std::uint32_t is_built;  // node by node
    Ref nodes;               // Refs to KernelNodes
    std::uint32_t has_all_nodes;
};

struct LaunchShape {
    std::array<std::uint32_t, 3> grid, block;
    std::uint32_t shared_bytes;
};

// A kernel of a graph, as it was when the graph was instantiated.
struct KernelNode {
    Ref kernel;
    Ref sizes, bytes;  // as in Parameters
    Site site;         // none if it is not known which of the kernel's places made this node
    LaunchShape shape;
};

enum class LaunchState : std::uint8_t {
    issuing,   // the call has not returned
    queued,    // finished if Stream::completed has reached its ticket
    finished,  // seen to finish
    refused,   // the call failed, so nothing ran
    replaced,  // a library call whose own launches were recorded instead
};

enum class Work : std::uint8_t { kernel, graph, copy };

struct Launch {
    // From 1, with gaps; 0 while the slot is being written. In order within a thread, and between threads
    // unless they launch at the same time.
    std::uint64_t number;
    std::uint64_t ticket;         // its place in the stream, taken once it is enqueued
    std::uint64_t behind_marker;  // Stream::marked before the call: it starts only once that marker is written
    std::uint64_t context, stream_handle;
    std::int64_t index_limit;  // of the one tensor of labels or indices that it checks, else -1
    Ref kernel, graph, scan;
    Site site;
    std::uint32_t thread;
    LaunchShape shape;
    std::uint16_t stream;  // in Record::streams
    std::int8_t device;
    LaunchState state;
    Work work;
    std::uint8_t has_marker;
    Lapses lapses;
    std::uint32_t skipped;  // the tickets just before its own that went to no launch
    InModel model;
};

// Streams that found no slot share slot 0, where `completed` is a count and not a position.
constexpr std::uint16_t overflow_stream = 0;

// Each launch takes the next ticket, and so does whatever else may hold later work up, such as a wait for an event.
struct alignas(64) Stream {
    std::uint64_t context, handle;
    std::uint64_t enqueued, completed;
    std::uint64_t marked;  // the newest ticket whose marker has been queued
    std::uint32_t thread;  // the owner of a per-thread default stream, else 0
    std::int8_t device;
    std::uint8_t destroyed;
    std::uint8_t spared;        // its context was still alive after the fault
    std::uint64_t last_launch;  // the newest ticket that a launch took
    std::uint64_t kernels;      // launches other than copies
    std::uint64_t busy_ticket;  // of the launch that began the present BusySpell
    std::int64_t busy_since_us;
    std::int64_t moved_ms;         // when that was, or when `completed` last rose
    std::uint64_t marker_address;  // in the process; 0 for none
};

// A marker holds the low half of a ticket. 0 if it has not been written.
constexpr std::uint64_t ticket_in(std::uint32_t marker, std::uint64_t enqueued) {
    const std::uint64_t newest = enqueued + 1;  // a fence may be written before it is published
    const std::uint32_t behind = static_cast<std::uint32_t>(newest) - marker;
    return behind <= newest ? newest - behind : 0;
}

// What a kernel and its GPU allow; 0 where that is not known.
struct LaunchLimits {
    std::int32_t registers, most_threads, static_shared_bytes, most_dynamic_shared_bytes;
    std::int32_t block_registers, block_shared_bytes;
    std::int32_t stream_device;  // -1 if not known
};

// The graph capture that a failure concerns.
struct CaptureInProgress {
    std::uint64_t id;  // 0 for none
    Site site;
    std::uint32_t thread;
    std::uint32_t rivals;  // other captures that it may have concerned instead
};

// What the program did after a failure's latest time.
struct alignas(8) Sequel {
    Site next_success;  // the first call of the same function that succeeded
    Site check;         // the first cudaGetLastError or cudaPeekAtLastError that returned it
    std::uint8_t place_succeeded;
    std::uint8_t subject_succeeded;  // the same function, for the same kernel or addresses
    std::uint8_t thread_went_on;     // to work that succeeded
    std::uint8_t was_cleared;        // before that
    std::uint8_t was_returned_late;  // by a check after such work, and the thread has done nothing since
};

// One failing call. Repeats from the same place share an entry, which holds the latest.
struct Failure {
    std::uint64_t first, last;  // positions among all failures, from 1; `last` is 0 while being written
    std::uint64_t count;
    std::uint64_t inner;  // `first` of the failure that this call passed on from a lower layer
    std::uint64_t context;
    std::uint64_t free_bytes, total_bytes;
    std::uint64_t image;
    std::uint64_t memory_events;
    Holdings holdings;
    LaunchLimits limits;
    CaptureInProgress capture;
    std::array<std::uint64_t, 24> arguments;  // the integer and pointer words
    std::int32_t status;
    std::int32_t context_status;  // the sticky code that the context held, or 0
    Ref function, kernel, detail;
    Ref other_threads;  // Refs to the Python stacks of other threads, if this one has none
    Ref visible_devices;
    Site site;
    std::uint32_t thread;
    LaunchShape shape;
    Library library;
    std::int8_t device;
    std::uint8_t is_launch;
    std::uint8_t nested;  // made by another watched call, not by the program
    std::uint8_t argument_count;
    Sequel sequel;
    alignas(8) InModel model;
};

struct Device {
    Ref name;
    std::int32_t major, minor;
    std::array<std::uint8_t, 16> uuid;
    std::int32_t uses_mps;  // 0 also where the driver cannot say
};

enum class Ending : std::uint8_t { unknown, exited, signalled };

struct Header {  // NOLINT(clang-analyzer-optin.performance.Padding): the counters have cache lines of their own
    std::int32_t pid, parent_pid;
    std::int64_t started_ms;  // since the epoch
    Ending ending;
    std::int32_t ending_code;
    Ref host, working_folder, report_folder, executable, python_version, rank;
    // Each is "=VALUE", "-" for unset, or none if that moment was not seen.
    Ref visible_devices_at_start, visible_devices_at_init;
    Ref variables;          // those of the allow-list, each NAME=VALUE and a zero byte
    Ref command;            // the arguments, each followed by a zero byte
    Site init_before_fork;  // where an ancestor initialised CUDA
    std::int32_t init_pid;
    Ref driver_path;
    std::int32_t driver_version;
    std::int32_t device_count;  // -1 until CUDA is initialised
    Ref modules;
    std::uint32_t stream_count;
    Mode mode;
    std::uint8_t has_fault, has_refused_launch, markers_failed, forked_after_init;
    std::uint64_t launches_before_fault;
    std::uint64_t failure_count;
    std::uint64_t failures_before_last_work;
    alignas(64) std::uint64_t launch_count;  // the highest Launch::number given out
    alignas(64) std::uint32_t arena_used;
    alignas(64) Ref layer_ahead;  // the files that stand in for the driver, and that the loader ranks above
    Ref layer_beneath;            // or below the shim
    std::uint32_t deadline_ms, scan_mib;
    std::uint8_t has_unknown_python;
    std::uint8_t companion_is_at_work;  // it has been called to a fault, and has not yet written its notes
    std::uint8_t was_fault_shown;       // by the shim's own reporter, while the process lived on
    std::uint8_t has_reported;          // for itself, at its end
    std::int64_t fault_ms;              // by the monotonic clock
    // Where the driver will write a GPU core dump: a whole path, in which %t stands for a time; or "| COMMAND".
    std::array<char, 1024> dump_file;
    std::uint8_t dump_file_is_shared;  // its name has no pid, so another process may write it
    std::int64_t stall_ms;
    std::int64_t interrupted_ms;  // when a signal came during a long wait; the markers were read then
    HostCrash crash;
};

// For a Header, and for whatever has copied its `ending` and `ending_code`.
constexpr bool exited_with_0(const auto& process) {
    return process.ending == Ending::exited && process.ending_code == 0;
}

constexpr bool ended_by(const auto& process, int signal) {
    return process.ending == Ending::signalled && process.ending_code == signal;
}

struct Record {
    Contents contents;
    Header header;
    Failure fault;  // the call that first saw a sticky code
    std::array<Device, 64> devices;
    std::array<Failure, 128> failures;
    std::array<Stream, 1024> streams;
    std::array<Launch, 16384> launches;            // launch N is in slot N % size
    std::array<LaunchArguments, 16384> arguments;  // of the launch in the same slot
    std::array<Parameters, 1024> parameters;       // of launch N in slot N % size
    Memory memory;
    Job job;
    std::array<Note, 6> notes;  // by Topic
    std::array<Wait, 128> waits;
    std::array<BusySpell, 8192> spells;  // in no order
    std::array<char, 6 << 20> arena;
};

// A fault is best shown at the end, below the program's own error. This is when to stop waiting for that.
inline std::int64_t fault_due_ms(Record& record) {
    constexpr std::int64_t moment_ms = 1000;
    constexpr std::int64_t shutdown_ms = 10'000;  // for Python with PyTorch, or for a launcher to stop the other ranks
    const auto now = [](auto& member) { return std::atomic_ref(member).load(); };  // the process may be writing it
    const auto after = [](std::int64_t time, std::int64_t wait) { return std::min(time, INT64_MAX - wait) + wait; };
    Header& header = record.header;
    if (now(header.has_fault) == 0) return INT64_MAX;
    if (now(header.ending) != Ending::unknown) {
        const bool is_rank = now(record.job.is_member) != 0;
        return std::max(after(header.fault_ms, is_rank ? shutdown_ms : 0), after(now(record.job.ended_ms), moment_ms));
    }
    if (now(record.notes[static_cast<std::size_t>(Topic::exit)].size) != 0) return after(header.fault_ms, shutdown_ms);
    return after(header.fault_ms, now(header.companion_is_at_work) != 0 ? moment_ms + moment_ms / 2 : moment_ms);
}

static_assert(std::is_trivial_v<Record> && std::is_standard_layout_v<Record>);

constexpr auto sections = std::to_array<Section>({
    section_of<Header>(Part::header, offsetof(Record, header)),
    section_of<Failure>(Part::fault, offsetof(Record, fault)),
    section_of<decltype(Record::devices)>(Part::devices, offsetof(Record, devices)),
    section_of<decltype(Record::failures)>(Part::failures, offsetof(Record, failures)),
    section_of<decltype(Record::streams)>(Part::streams, offsetof(Record, streams)),
    section_of<decltype(Record::launches)>(Part::launches, offsetof(Record, launches)),
    section_of<decltype(Record::arguments)>(Part::arguments, offsetof(Record, arguments)),
    section_of<decltype(Record::parameters)>(Part::parameters, offsetof(Record, parameters)),
    {Part::memory, offsetof(Record, memory), offsetof(Memory, live), 1},
    section_of<decltype(Memory::live)>(Part::live_memory, offsetof(Record, memory.live)),
    section_of<decltype(Memory::freed)>(Part::freed_memory, offsetof(Record, memory.freed)),
    {Part::job, offsetof(Record, job), offsetof(Job, communicators), 1},
    section_of<decltype(Job::communicators)>(Part::communicators, offsetof(Record, job.communicators)),
    section_of<decltype(Job::collectives)>(Part::collectives, offsetof(Record, job.collectives)),
    section_of<decltype(Record::notes)>(Part::notes, offsetof(Record, notes)),
    section_of<decltype(Record::waits)>(Part::waits, offsetof(Record, waits)),
    section_of<decltype(Record::spells)>(Part::spells, offsetof(Record, spells)),
    section_of<decltype(Record::arena)>(Part::arena, offsetof(Record, arena)),
});

}  // namespace cudiag::record
