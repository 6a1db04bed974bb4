// The records that processes have left on this machine.
#pragma once

#include <span>

#include "sources/record/view.hpp"
#include "support/system/files.hpp"

namespace cudiag {

fs::path temporary_folder();

// This user's records whose name begins with `prefix`.
std::vector<fs::path> find_records(std::string_view prefix = record::file_prefix);

// Whether its process is still there.
bool is_locked(const fs::path& path);

// Whether the `cudiag run` that will read it is still alive.
bool is_supervised(const fs::path& record_file);

std::uint64_t launches_in(std::span<const record::Stream> streams);

// The few words of a record that tell whether its process is getting on.
struct Pulse {
    std::uint64_t launches, collectives;
    bool counts_collectives;  // it uses NCCL, and not from a graph
    bool is_alive, is_member, has_failures, has_fault, has_refused_work, has_succeeded;
    bool has_reported;  // its process did, and left nothing for `cudiag run`
    std::int64_t fault_due_ms;
    int pid;
    std::int64_t last_collective_ms;
    std::vector<record::Stream> streams;
    std::vector<record::Wait> waits;
};
std::optional<Pulse> read_pulse(const fs::path& record_file);

// These throw UserError.
RecordView read_record(int descriptor);
RecordView read_record(const fs::path& record_file);

}  // namespace cudiag
