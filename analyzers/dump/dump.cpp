#include "analyzers/dump/dump.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <csignal>
#include <ranges>

#include "analyzers/common/draft.hpp"
#include "names/exceptions.hpp"
#include "names/libraries.hpp"
#include "names/symbols.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

bool has_line(const DeviceCode& code) { return code.place && !code.place->file.empty(); }

bool is_tritons(const Origin& origin) {
    const auto is_in_triton = [](const Frame& frame) { return contains(frame.file, "/triton/"); };
    const auto calls_triton = [](const Frame& frame) { return contains(frame.source, "tl."); };
    const DeviceCode& code = *origin.device_code;
    return std::ranges::any_of(origin.site.python, is_in_triton) ||
           (has_line(code) && code.place->file.ends_with(".py") && calls_triton(*code.place));
}

void say_how_much_is_known(Finding& finding, const GpuException& exception) {
    const Values values{{"threads", std::to_string(exception.threads_in_warp)},
                        {"warps", std::to_string(exception.warps)},
                        {"others", join(exception.other_kernels)}};
    const auto say = [&](const char* key) { finding.evidence.push_back(sentence(key, values)); };
    const DeviceCode& code = exception.in.code;
    const bool is_assertion = status_of_exception(exception.number) == status::device_assert;  // its thread stops there
    if (is_beyond_shared_or_local(exception.number)) say("dump.beyond_shared");
    if (!code.place) say("dump.no_code");
    if (code.place && !exception.is_precise && !is_assertion) say("dump.imprecise");
    if (code.thread.empty()) say("dump.warp_ended");
    if (exception.threads_in_warp > 1 && !is_assertion) say("dump.one_of_warp");
    if (exception.warps > 1) say("dump.many_warps");
    if (!exception.other_kernels.empty()) say("dump.other_kernels");
}

// The usual fix of a fault is a way to find its line. Null if it still holds.
const char* better_fix(const Finding& finding, const Evidence& evidence) {
    const GpuException& exception = *dumped_exception(evidence);
    const bool is_placed = has_line(exception.in.code);
    if (finding.cause == "device-assert" && !finding.facts.contains("assertion"))
        return is_placed ? "dump.fix_assertion" : "dump.fix_assertion_text";
    if (is_placed && finding.cause == "misaligned-address") return "dump.fix_alignment";
    if (!is_placed || finding.cause != "illegal-address") return nullptr;
    if (is_beyond_shared_or_local(exception.number)) return "dump.fix_shared";
    if (is_tritons(finding.origin)) return "dump.fix_triton_access";
    return evidence.process.pytorch_version.empty() ? "dump.fix_access" : "dump.fix_access_pytorch";
}

void mend_fixes(Finding& finding, const Evidence& evidence) {
    const char* key = better_fix(finding, evidence);
    for (std::string& fix : finding.fixes) {
        const auto usual = finding.wording.find(fix);
        if (key != nullptr && usual != finding.wording.end() && usual->second.key == "fix")
            fix = sentence(key, usual->second.values);
    }
    const DumpedKernel& dumped = dumped_exception(evidence)->in;
    if (!dumped.code.place || has_line(dumped.code)) return;
    if (!contains(demangle(dumped.kernel.mangled), "at::native::")) {
        finding.fixes.push_back(sentence(is_tritons(finding.origin) ? "dump.fix_triton_lines" : "dump.fix_lineinfo"));
    } else if (finding.cause == "illegal-address") {
        finding.fixes.insert(finding.fixes.begin(), sentence("dump.fix_pytorch_lines"));
    }
}

// An installed file is named from its package on.
std::string line_of_stack(Frame frame) {
    const std::string package = package_folder(frame.file);
    frame.file.erase(0, package.size() - file_name(package).size());
    return fmt::format("\n  {} in {}", place_of(frame), frame.function);
}

std::string stack_under(const std::string& title, std::vector<Frame> frames) {
    constexpr std::size_t most_shown = 12;
    std::erase_if(frames, only_passes_call_on);
    std::string text = title;
    for (const Frame& frame : frames | std::views::take(most_shown)) text += line_of_stack(frame);
    return frames.size() > most_shown ? fmt::format("{}\n  and {} more", text, frames.size() - most_shown) : text;
}

void make_up_for_abort(Finding& finding, const Evidence& evidence) {
    const Process& process = evidence.process;
    // A program's own handler may keep the signal from cudiag, which then knows no ending.
    const bool was_aborted =
        record::ended_by(process, SIGABRT) || (process.ending == record::Ending::unknown && !process.lives_on);
    if (process.pid == 0 || !was_aborted || !evidence.fault->consequences.empty()) return;
    finding.evidence.push_back(sentence(process.python_version.empty() ? "dump.aborted" : "dump.aborted_python"));
    if (!finding.origin.site.python.empty()) {
        finding.evidence.push_back(stack_under(sentence("dump.stack"), finding.origin.site.python));
    } else if (!evidence.recent_launches.empty() && !evidence.recent_launches.back().site.python.empty()) {
        finding.evidence.push_back(
            stack_under(sentence("dump.last_stack"), evidence.recent_launches.back().site.python));
    }
}

}  // namespace

void add_device_code(Finding& finding, const Evidence& evidence) {
    const GpuException* exception = dumped_exception(evidence);
    if (exception == nullptr) return;
    Origin& origin = finding.origin;
    origin.device_code = exception->in.code;
    if (origin.gpu.empty()) origin.gpu = exception->in.gpu;
    const Values values{{"path", evidence.dump->path},
                        {"exception", exception_name(exception->number)},
                        {"kernel", origin.kernel.empty() ? "a kernel" : "`" + origin.kernel + "`"}};
    finding.facts["dump"] = values.at("path");
    finding.facts["exception"] = values.at("exception");
    if (finding.cause == "kernel-failure") finding.summary = sentence("dump.summary_exception", values);
    finding.evidence.push_back(
        sentence(evidence.dump->is_temporary ? "dump.exception_in_temporary" : "dump.exception", values));
    say_how_much_is_known(finding, *exception);
    mend_fixes(finding, evidence);
    make_up_for_abort(finding, evidence);
}

Report report_on_running_kernels(const Dump& dump) {
    Report report{.verdict = sentence("dump.no_exception", {{"path", dump.path}})};
    Table table{sentence("dump.running", {{"path", dump.path}}), {"kernel", "GPU", "block", "thread", "at"}};
    for (const DumpedKernel& running : dump.running) {
        table.rows.push_back({running.kernel.name, std::to_string(running.device),
                              fmt::format("{}", fmt::join(running.code.block, ",")),
                              fmt::format("{}", fmt::join(running.code.thread, ",")), place_of(running.code)});
    }
    if (!table.rows.empty()) report.tables.push_back(std::move(table));
    return report;
}

}  // namespace cudiag
