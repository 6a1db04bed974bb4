#include "sources/machine/launcher.hpp"

#include <fmt/format.h>

#include "cudiag/evidence/job.hpp"
#include "cudiag/record_job.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

struct Launcher {
    const char *rank, *local_rank, *size;
};

// Innermost first: torchrun runs under mpirun or srun, and mpirun's daemons under srun.
constexpr Launcher torchrun{"RANK", "LOCAL_RANK", "WORLD_SIZE"};
constexpr Launcher open_mpi{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_SIZE"};
constexpr Launcher hydra{"PMI_RANK", "MPI_LOCALRANKID", "PMI_SIZE"};
constexpr Launcher srun{"SLURM_PROCID", "SLURM_LOCALID", "SLURM_STEP_NUM_TASKS"};

struct Reader {
    const Variables& variables;

    std::string text(const char* name) const { return text_named(variables, name); }
    bool has(const char* name) const { return !text(name).empty(); }

    std::optional<int> number(const char* name) const {
        const auto value = parse_integer(text(name));
        return value && *value >= 0 && *value <= largest_job ? std::optional(static_cast<int>(*value)) : std::nullopt;
    }

    std::string first_of(std::initializer_list<const char*> names) const {
        const auto* found = std::ranges::find_if(names, [&](const char* name) { return has(name); });
        return found != names.end() ? text(*found) : "";
    }
};

// A batch script is rank 0 of SLURM_NTASKS too, but only a step's tasks run together.
int size_of(const Reader& given, const Launcher& launcher) {
    const bool is_step = &launcher == &srun && given.has("SLURM_STEP_ID");
    return given.number(is_step && !given.has(launcher.size) ? "SLURM_NTASKS" : launcher.size).value_or(0);
}

void read_rank(const Reader& given, Placement& placement) {
    for (const Launcher* launcher : {&torchrun, &open_mpi, &hydra, &srun}) {
        const auto rank = given.number(launcher->rank);
        if (!rank) continue;
        if (!placement.rank) placement.rank = rank;
        if (placement.rank != rank) continue;  // a script may copy the rank and nothing else
        if (placement.world_size == 0) placement.world_size = size_of(given, *launcher);
        if (!placement.local_rank && given.number(launcher->local_rank)) {
            placement.local_rank = given.number(launcher->local_rank);
            placement.local_rank_variable = launcher->local_rank;
        }
    }
}

std::string fit_for_file_name(std::string name) {
    constexpr std::size_t longest = 60;
    std::ranges::replace_if(
        name, [](unsigned char letter) { return std::isalnum(letter) == 0 && letter != '.' && letter != '-'; }, '_');
    return name.substr(0, longest);
}

std::string step_of(const Reader& given) {
    if (!given.has("SLURM_JOB_ID") || !given.has("SLURM_STEP_ID")) return "";
    const std::string restart = given.has("SLURM_RESTART_COUNT") ? "-" + given.text("SLURM_RESTART_COUNT") : "";
    return fit_for_file_name(
        fmt::format("slurm-{}.{}{}", given.text("SLURM_JOB_ID"), given.text("SLURM_STEP_ID"), restart));
}

std::optional<Cohort> cohort_of(const Reader& given, const std::string& scheduled_id) {
    const auto cohort = [&](const Launcher& launcher, const std::string& name,
                            bool is_unique) -> std::optional<Cohort> {
        const auto rank = given.number(launcher.rank);
        const int size = size_of(given, launcher);
        if (!rank || size < 2) return std::nullopt;
        return Cohort{fit_for_file_name(name), *rank, size, is_unique};
    };
    const std::string job = scheduled_id.empty() ? "" : scheduled_id.substr(0, scheduled_id.find('.')) + "-";
    if (given.has("TORCHELASTIC_RUN_ID")) {
        constexpr std::size_t uuid_length = 36;
        const std::string id = given.text("TORCHELASTIC_RUN_ID");
        const bool is_unique = id.size() == uuid_length;
        // The port may change with each attempt.
        const std::string store = is_unique ? "" : given.text("MASTER_ADDR") + ":" + given.text("MASTER_PORT");
        return cohort(torchrun, "torchrun-" + job + short_hash(id + store), is_unique);
    }
    const bool is_step = given.has("SLURM_JOB_ID") && given.has("SLURM_STEP_ID");
    if (given.has(open_mpi.rank) || given.has(hydra.local_rank) || (given.has(hydra.rank) && !is_step)) {
        const std::string id = given.text("PMIX_NAMESPACE") + given.text("OMPI_MCA_orte_hnp_uri");
        return cohort(given.has(open_mpi.rank) ? open_mpi : hydra, "mpi-" + job + short_hash(id), !id.empty());
    }
    return is_step ? cohort(srun, step_of(given), true) : std::nullopt;
}

}  // namespace

Placement placement_from(const Variables& variables) {
    const Reader given{variables};
    Placement placement;
    read_rank(given, placement);
    placement.job_id = given.first_of({"SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID"});
    placement.cohort = cohort_of(given, placement.job_id);
    if (placement.job_id.empty() && given.text("TORCHELASTIC_RUN_ID") != "none")
        placement.job_id = given.text("TORCHELASTIC_RUN_ID");
    if (placement.job_id.empty()) placement.job_id = given.first_of({"PMIX_NAMESPACE", "RAY_JOB_ID"});
    placement.step = step_of(given);
    placement.attempt = given.number("TORCHELASTIC_RESTART_COUNT").value_or(0);
    if (const auto seconds = parse_integer(given.text("SLURM_JOB_END_TIME")); seconds > 0 && seconds < UINT32_MAX)
        placement.time_limit_ms = *seconds * 1000;
    if (given.has("PBS_JOBID")) placement.scheduler = "pbs";
    if (given.has("SLURM_JOB_ID")) placement.scheduler = "slurm";
    // Hydra hands the first node's variables to all.
    if (!given.has(hydra.local_rank)) placement.node = given.text("SLURMD_NODENAME");
    return placement;
}

Placement own_placement() {
    Variables variables;
    for (const std::string_view name : record::job_variables)
        variables[std::string(name)] = variable(std::string(name).c_str());
    return placement_from(variables);
}

}  // namespace cudiag
