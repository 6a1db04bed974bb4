#include <fmt/format.h>

#include "cli/commands/command.hpp"
#include "cli/selftest/trial.hpp"
#include "report/json/json.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

void print_row(const std::vector<std::string>& cells, char fill = ' ') {
    constexpr std::size_t width = 23;
    for (const std::string& cell : cells)
        fmt::print("| {}{} ", cell, std::string(width - std::min(width, cell.size()), fill));
    fmt::print("|\n");
    std::fflush(stdout);
}

std::string cell(const Grade& verdict) { return (verdict.passed ? "ok: " : "FAILED: ") + verdict.text; }

std::string cost(double microseconds, double without_cudiag) {
    return fmt::format("{:.2f} us ({:.2f}x)", microseconds, microseconds / without_cudiag);
}

template <typename Answer>
Answer run_plain(const std::string& task, std::optional<Answer> (*read)(std::string_view)) {
    const Trial trial = run_trial(task, "");
    const std::optional<Answer> answer = read(trial.answer);
    if (trial.status != 0 || !answer)
        throw UserError("there is no GPU to test: " + trial.complaint + "; `cudiag doctor` can say why");
    return *answer;
}

bool test_mode(const std::string& mode, const LaunchTimes& plain) {
    const Grade assertion = judge_fault(run_trial("assert", mode), mode, "device-assert", "selftest_assert");
    const Grade access = judge_fault(run_trial("store", mode), mode, "illegal-address", "selftest_store");
    const Trial timed = run_trial("time", mode);
    const bool is_unharmed = timed.status == 0 && timed.findings.empty();
    const std::optional<LaunchTimes> times = is_unharmed ? launch_times_from_json(timed.answer) : std::nullopt;
    print_row({mode, cell(assertion), cell(access),
               times ? cost(times->empty, plain.empty) : "FAILED: " + timed.complaint,
               times ? cost(times->busy, plain.busy) : "-"});
    return assertion.passed && access.passed && times;
}

// Mode `off` leaves three suspects, so only the dump can make its answer exact.
bool test_dump() {
    const Grade assertion = judge_dump(run_trial("assert", "off", true), "device-assert", "selftest_assert");
    const Grade access = judge_dump(run_trial("store", "off", true), "illegal-address", "selftest_store");
    print_row({"--dump", cell(assertion), cell(access), "-", "-"});
    return assertion.passed && access.passed;
}

int selftest() {
    const TestedGpu gpu = run_plain("describe", tested_gpu_from_json);
    if (!gpu.obstacle.empty()) throw UserError(gpu.obstacle);
    const LaunchTimes plain = run_plain("time", launch_times_from_json);
    fmt::print("cudiag {} on {} ({}), with a driver for CUDA {}\n\n", CUDIAG_VERSION, gpu.name, gpu.arch, gpu.cuda);
    print_row({"mode", "failed assertion", "illegal access", "an empty kernel", "a 100 us kernel"});
    print_row(std::vector<std::string>(5), '-');
    print_row({"without cudiag", "-", "-", cost(plain.empty, plain.empty), cost(plain.busy, plain.busy)});
    std::vector<std::string> failed;
    for (const std::string& mode : modes) {
        if (!test_mode(mode, plain)) failed.push_back("mode " + mode);
    }
    if (!test_dump()) failed.emplace_back("--dump");
    fmt::print("\nTimes are for one launch in a long row of them, with the final wait.\n");
    if (gpu.name.starts_with("Simulated")) fmt::print("This GPU is simulated, so they say nothing about a real one.\n");
    if (failed.empty()) {
        fmt::print("Every mode works here.\n");
        return 0;
    }
    fmt::print("Do not rely on {} here. Please paste this table into a bug report.\n", join(failed, " or "));
    return 1;
}

}  // namespace

Command selftest_subcommand() {
    return {
        .name = "selftest",
        .summary =
            "Plant two faults on this machine's first visible GPU, check the answer of each mode and of --dump, and "
            "time each mode.",
        .examples = {"cudiag selftest", "CUDA_VISIBLE_DEVICES=1 cudiag selftest"},
        .run = selftest,
    };
}

}  // namespace cudiag
