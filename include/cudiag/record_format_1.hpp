// The record's format 1, which users have stored. It never changes: sources/record/formats.cpp upgrades it.
// Members mean what those of the same names in record.hpp do.
#pragma once

#include <array>
#include <cstdint>

namespace cudiag::record::format_1 {

enum class Library : std::uint8_t { driver, runtime, cublas, cublaslt, cudnn, nccl };
enum class Mode : std::uint8_t { sync, async, off };

using Ref = std::uint32_t;

struct Site {
    Ref native;
    Ref python;
};

struct ValueScan {
    std::uint64_t count, examined, bad_count, first_position;
    std::int64_t first_value;
    std::int64_t smallest, largest, lowest, limit, ignored;
    std::uint64_t nan_count;
    std::uint64_t ascent;
    std::uint32_t operand;
    std::uint32_t is_real;
};

enum class MemoryKind : std::uint8_t { device, managed, stream_ordered, mapped, pinned };

struct Allocation {
    std::uint64_t address;
    std::uint64_t size;
    std::uint64_t made, freed;
    std::uint64_t readers;
    Site site, free_site;
    std::int8_t device;
    MemoryKind kind;
};

struct AddressRange {
    std::uint64_t begin, end;
};

struct LaunchArguments {
    std::uint64_t launch;
    std::uint64_t memory_events;
    std::array<std::uint64_t, 8> pointers;
    Ref message;
    std::uint16_t parameters;
    std::uint8_t pointer_count;
};

struct Holdings {
    struct AtSite {
        std::uint64_t bytes, count;
        Site site;
    };
    std::uint64_t bytes;
    std::array<AtSite, 32> largest;
};

struct Memory {
    alignas(64) std::uint64_t events;
    alignas(64) std::uint64_t free_count;
    std::uint64_t lost_count;
    std::array<std::uint64_t, 64> peers;
    Ref host_ranges;
    std::uint8_t pageable_is_legal;
    std::array<Allocation, 8192> live;
    std::array<Allocation, 1024> freed;
};

struct Collective {
    std::uint64_t position;
    std::uint64_t number;
    std::uint64_t elements;
    std::uint64_t ticket;
    std::uint64_t stream_handle;
    std::int64_t enqueued_ms;
    Ref function;
    Ref native, python;
    std::uint32_t communicator;
    std::uint32_t thread;
    std::int32_t peer;
    std::uint16_t stream;
    std::int8_t device;
};

enum class Membership : std::uint8_t { joining, open, failed, aborted, closed };

struct Communicator {
    std::uint64_t handle;
    std::uint64_t id;
    std::uint64_t enqueued;
    std::int64_t created_ms;
    std::uint32_t serial;
    std::uint32_t splits;
    Ref function;
    Ref native, python;
    std::int32_t size, rank;
    std::int8_t device;
    Membership state;
};

struct Job {
    Ref variables;
    std::uint32_t communicator_count;
    std::uint64_t collective_count;
    std::uint64_t shared_memory_size, shared_memory_free;
    std::int64_t ended_ms;
    std::uint8_t is_member;
    std::uint8_t has_captured;
    std::array<std::uint64_t, 1024> reached;
    std::array<Communicator, 128> communicators;
    std::array<Collective, 2048> collectives;
};

struct Blob {
    std::uint32_t size;
    std::uint32_t checksum;
};

struct PythonFrame {
    Ref file;
    Ref function;
    std::int32_t line;
};

struct Module {
    Ref previous;
    Ref path;
    std::uint64_t bias, begin, end;
};

struct CapturedKernel {
    Ref kernel;
    Site site;
};

struct Graph {
    Site capture;
    Ref kernels;
    std::uint32_t left_out;
};

struct LaunchShape {
    std::array<std::uint32_t, 3> grid, block;
    std::uint32_t shared_bytes;
};

enum class LaunchState : std::uint8_t {
    issuing,
    queued,
    finished,
    refused,
    replaced,
};

struct Launch {
    std::uint64_t number;
    std::uint64_t ticket;
    std::uint64_t behind_marker;
    std::uint64_t context, stream_handle;
    std::int64_t index_limit;
    Ref kernel, graph, scan;
    Site site;
    std::uint32_t thread;
    LaunchShape shape;
    std::uint16_t stream;
    std::int8_t device;
    LaunchState state;
    std::uint8_t is_graph;
    std::uint8_t has_marker;
};

struct alignas(64) Stream {
    std::uint64_t context, handle;
    std::uint64_t enqueued, completed;
    std::uint64_t marked;
    std::uint32_t thread;
    std::int8_t device;
    std::uint8_t destroyed;
    std::uint8_t blocked;
};

struct LaunchLimits {
    std::int32_t registers, most_threads, static_shared_bytes, most_dynamic_shared_bytes;
    std::int32_t block_registers, block_shared_bytes;
    std::int32_t stream_device;
};

struct CaptureInProgress {
    std::uint64_t id;
    Site site;
    std::uint32_t thread;
    std::uint32_t rivals;
};

struct Failure {
    std::uint64_t first, last;
    std::uint64_t count;
    std::uint64_t inner;
    std::uint64_t context;
    std::uint64_t free_bytes, total_bytes;
    std::uint64_t image;
    std::uint64_t memory_events;
    Holdings holdings;
    LaunchLimits limits;
    CaptureInProgress capture;
    std::array<std::uint64_t, 24> arguments;
    std::int32_t status;
    std::int32_t context_status;
    Ref function, kernel, detail;
    Ref other_threads;
    Ref visible_devices;
    Site site;
    std::uint32_t thread;
    LaunchShape shape;
    Library library;
    std::int8_t device;
    std::uint8_t is_launch;
    std::uint8_t nested;
    std::uint8_t argument_count;
};

struct Device {
    Ref name;
    std::int32_t major, minor;
    std::array<std::uint8_t, 16> uuid;
};

enum class Ending : std::uint8_t { unknown, exited, signalled };

struct Header {  // NOLINT(clang-analyzer-optin.performance.Padding): the counters have cache lines of their own
    std::array<char, 8> magic;
    std::uint32_t version;
    std::int32_t pid, parent_pid;
    std::int64_t started_ms;
    Ending ending;
    std::int32_t ending_code;
    Ref host, working_folder, report_folder, executable, python_version, rank;
    Ref visible_devices_at_start, visible_devices_at_init;
    Ref variables;
    Ref command;
    Site init_before_fork;
    std::int32_t init_pid;
    Ref driver_path;
    std::int32_t driver_version;
    std::int32_t device_count;
    Ref modules;
    std::uint32_t stream_count;
    Mode mode;
    std::uint8_t has_fault, has_refused_launch, markers_failed, forked_after_init;
    std::uint64_t launches_before_fault;
    std::uint64_t failure_count;
    std::uint64_t failures_before_last_work;
    alignas(64) std::uint64_t launch_count;
    alignas(64) std::uint32_t arena_used;
};

struct Record {
    Header header;
    Failure fault;
    std::array<Device, 64> devices;
    std::array<Failure, 128> failures;
    std::array<Stream, 1024> streams;
    std::array<Launch, 16384> launches;
    std::array<LaunchArguments, 16384> arguments;
    Memory memory;
    Job job;
    std::array<char, 6 << 20> arena;
};

static_assert(sizeof(Record) == 10558400);

}  // namespace cudiag::record::format_1
