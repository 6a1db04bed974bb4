// A run, and the files that its processes have in a report folder.
#pragma once

#include "cudiag/report.hpp"
#include "sources/machine/launcher.hpp"
#include "support/text/text.hpp"

namespace cudiag {

// One command, with all the processes that it started.
struct Run {
    int pid;
    std::int64_t started_ms;
    // Reports from before this moment are an earlier run's, unless they carry this run's name.
    std::int64_t fresh_from_ms = started_ms;
    // If a launcher started one such command for each rank.
    std::optional<Cohort> cohort = std::nullopt;
    bool has_signed_on = false;  // see Marks
    std::string step;            // of Slurm
    bool is_restart = false;     // by torchrun, so what is stored is of its own job

    static Run of(int pid, std::int64_t started_ms, const Placement& placement) {
        return {.pid = pid,
                .started_ms = started_ms,
                .cohort = placement.cohort,
                .step = placement.step,
                .is_restart = placement.attempt > 0};
    }

    bool is_under_mpi() const { return cohort && cohort->name.starts_with("mpi"); }
    std::string name() const { return "run" + std::to_string(pid) + "." + std::to_string(started_ms); }
    // The same in all the commands of one cohort.
    std::string tag() const { return short_hash(cohort ? cohort->name : name()); }
};

// The name of a process's file says whose it is, so that writers need not open each other's.
struct ProcessFile {
    std::string host, rank, cohort, process, run;  // all empty for a name of another form

    static ProcessFile of(const Report& report, const Run& run);
    static ProcessFile named(const fs::path& file);
    std::string name() const;
};

constexpr std::size_t largest_report = 256 << 20;

// By its name or, if it has been renamed, by how it begins. Only the first kind is ever moved or removed.
bool is_process_file(const fs::path& file);
// In order.
std::vector<fs::path> process_files_in(const fs::path& folder);

}  // namespace cudiag
