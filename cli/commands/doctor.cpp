#include <fmt/format.h>
#include <re2/re2.h>

#include "analyzers/diagnosis/diagnose.hpp"
#include "cli/commands/show_report.hpp"
#include "cli/folder/own_report.hpp"
#include "cli/folder/spool.hpp"
#include "sources/machine/examination.hpp"
#include "support/system/files.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

struct DoctorOptions {
    std::string python;
    std::string timeout = "15";
    std::vector<std::string> archs, binaries;
    bool prolog = false;
};

// Also as nvidia-smi and TORCH_CUDA_ARCH_LIST write it: 8.0.
void add_targets(std::vector<Gpu>& targets, const std::string& list) {
    static const RE2 form(R"((?i)(?:sm_?|compute_)?([3-9]|1\d)\.?(\d)[af]?)");
    for (const std::string& word : split(list + ",", ',')) {
        int major = 0;
        int minor = 0;
        if (!RE2::FullMatch(std::string(trim(word)), form, &major, &minor))
            throw UserError(fmt::format(
                "--arch must be like sm_80, not '{}'; `nvidia-smi --query-gpu=compute_cap --format=csv` shows a GPU's",
                word));
        targets.push_back({.name = "given by --arch", .arch = major * 10 + minor});
    }
}

std::chrono::seconds patience_of(const std::string& timeout) {
    const std::int64_t seconds = parse_integer(timeout).value_or(0);
    if (seconds < 1 || seconds > 3600) throw UserError("--timeout must be from 1 to 3600 seconds, not " + timeout);
    return std::chrono::seconds(seconds);
}

int doctor(const DoctorOptions& options) {
    Examination asked{.python = options.python, .binaries = options.binaries, .patience = patience_of(options.timeout)};
    for (const std::string& list : options.archs) add_targets(asked.targets, list);
    if (options.prolog && !(options.python.empty() && options.archs.empty() && options.binaries.empty()))
        throw UserError("--prolog checks this node alone, so it takes no --python, --arch or BINARY");
    asked.is_for_whole_node = options.prolog;
    Report report = diagnose(examine(asked));
    if (const std::string problem = problem_with_spool(); !problem.empty()) report.notes.push_back(problem);
    report = finished(std::move(report));
    const int status = show_report(report);
    if (!options.prolog) return status;
    return report.action == Action::exclude_node ? 1 : 0;
}

DoctorOptions doctor_options;

}  // namespace

Command doctor_subcommand() {
    return {
        .name = "doctor",
        .summary = "Check the driver, the GPUs and the CUDA binaries before a job runs.",
        .options =
            {format_option(),
             check_option(),
             {"--prolog", "Check all GPUs of the node, and exit with 1 only if it should be drained",
              &doctor_options.prolog},
             {"--python",
              "Check the packages of this Python executable (default: the one on PATH, unless a BINARY is named)",
              &doctor_options.python},
             {"--arch", "Check for this kind of GPU, such as sm_80, and not for this machine; may be repeated",
              &doctor_options.archs},
             {"--timeout", "Seconds to wait for the driver (default 15)", &doctor_options.timeout},
             {"BINARY", "An executable, library, cubin or fat binary to check", &doctor_options.binaries}},
        .examples = {"cudiag doctor", "cudiag doctor --arch sm_80 --python .venv/bin/python",
                     "cudiag doctor --check ./program"},
        .run = [] { return doctor(doctor_options); },
    };
}

}  // namespace cudiag
