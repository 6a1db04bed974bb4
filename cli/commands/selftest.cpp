#include <fmt/format.h>

#include "analyzers/text.hpp"
#include "cli/commands/command.hpp"
#include "cli/selftest/subject.hpp"
#include "cli/selftest/trial.hpp"
#include "cli/system.hpp"

namespace cudiag {
namespace {

void print_row(const std::vector<std::string>& cells, char fill = ' ') {
    constexpr std::size_t width = 23;
    for (const std::string& cell : cells)
        fmt::print("| {}{} ", cell, std::string(width - std::min(width, cell.size()), fill));
    fmt::print("|\n");
    std::fflush(stdout);
}

std::string cell(const Verdict& verdict) { return (verdict.passed ? "ok: " : "FAILED: ") + verdict.text; }

std::string cost(const Trial& timed, const Trial& plain, const char* kernel) {
    const double microseconds = timed.printed.value(kernel, 0.0);
    return fmt::format("{:.2f} us ({:.2f}x)", microseconds, microseconds / plain.printed.value(kernel, 0.0));
}

Trial run_plain(const std::string& task) {
    Trial trial = run_trial(task, "");
    if (trial.status != 0 || trial.printed.is_null())
        throw UserError("there is no GPU to test: " + trial.complaint + "; `cudiag doctor` can say why");
    return trial;
}

bool test_mode(const std::string& mode, const Trial& plain) {
    const Verdict assertion = judge_fault(run_trial("assert", mode), mode, "device-assert", "selftest_assert");
    const Verdict access = judge_fault(run_trial("store", mode), mode, "illegal-address", "selftest_store");
    const Trial timed = run_trial("time", mode);
    const bool is_unharmed = timed.status == 0 && timed.findings.empty() && !timed.printed.is_null();
    const std::string harm = "FAILED: " + timed.complaint;
    print_row({mode, cell(assertion), cell(access), is_unharmed ? cost(timed, plain, "empty") : harm,
               is_unharmed ? cost(timed, plain, "busy") : "-"});
    return assertion.passed && access.passed && is_unharmed;
}

int selftest() {
    const nlohmann::json gpu = run_plain("describe").printed;
    if (const std::string obstacle = gpu.value("obstacle", ""); !obstacle.empty()) throw UserError(obstacle);
    const Trial plain = run_plain("time");
    const std::string name = gpu.value("name", "");
    fmt::print("cudiag {} on {} ({}), with a driver for CUDA {}\n\n", CUDIAG_VERSION, name, gpu.value("arch", ""),
               gpu.value("cuda", ""));
    print_row({"mode", "failed assertion", "illegal access", "an empty kernel", "a 100 us kernel"});
    print_row(std::vector<std::string>(5), '-');
    print_row({"without cudiag", "-", "-", cost(plain, plain, "empty"), cost(plain, plain, "busy")});
    std::vector<std::string> failed;
    for (const char* mode : {"sync", "async", "off"}) {
        if (!test_mode(mode, plain)) failed.emplace_back(mode);
    }
    fmt::print("\nTimes are for one launch in a long row of them, with the final wait.\n");
    if (name.starts_with("Simulated")) fmt::print("This GPU is simulated, so they say nothing about a real one.\n");
    if (failed.empty()) {
        fmt::print("Every mode works here.\n");
        return 0;
    }
    fmt::print("Do not rely on mode {} here. Please paste this table into a bug report.\n", join(failed, " or "));
    return 1;
}

const AddCommand added_selftest({
    .name = "selftest",
    .summary = "Plant two faults on this machine's first visible GPU, check each mode's answer, and time each mode.",
    .examples = {"cudiag selftest", "CUDA_VISIBLE_DEVICES=1 cudiag selftest"},
    .run = selftest,
});

std::string task;

const AddCommand added_selftest_subject({
    .name = "selftest-subject",
    .options = {{"TASK", "", &task, {"describe", "time", "assert", "store"}}},
    .run =
        [] {
            run_selftest_subject(task);
            return 0;
        },
});

}  // namespace
}  // namespace cudiag
