#include "cli/selftest/trial.hpp"

#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>
#include <csignal>

#include "cli/folder/folder.hpp"
#include "cli/run/preload.hpp"
#include "sources/record/files.hpp"
#include "support/system/programs.hpp"
#include "support/system/self.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

class ScratchFolder {
public:
    ScratchFolder() {
        std::string pattern = temporary_folder() / "cudiag-selftest-XXXXXX";
        if (mkdtemp(pattern.data()) == nullptr)
            throw UserError(fmt::format("cannot make a folder in {}: {}", temporary_folder().string(), error_text()));
        path_ = pattern;
    }
    ScratchFolder(const ScratchFolder&) = delete;
    ScratchFolder& operator=(const ScratchFolder&) = delete;
    ~ScratchFolder() {
        std::error_code ignored;
        fs::remove_all(path_, ignored);
    }

    fs::path operator/(const char* name) const { return path_ / name; }

private:
    fs::path path_;
};

// They would change what is measured.
void drop_settings() {
    Words names{"CUDA_LAUNCH_BLOCKING"};
    for (char** entry = environ; *entry != nullptr; ++entry) {
        const std::string text = *entry, name = text.substr(0, text.find('='));
        if (name.starts_with("CUDIAG_") && name != "CUDIAG_SYSTEM_ROOT") names.push_back(name);
        if (name.starts_with("CUDA_") && contains(name, "COREDUMP")) names.push_back(name);
    }
    for (const std::string& name : names) unsetenv(name.c_str());
    if (contains(variable("LD_PRELOAD"), shim_name)) setenv("LD_PRELOAD", join(other_preloads(), ":").c_str(), 1);
}

// The driver's abort would also leave a core file of the host's side.
void keep_dumps_within(const fs::path& folder) {
    const rlimit none{};
    setrlimit(RLIMIT_CORE, &none);
    setenv("TMPDIR", folder.c_str(), 1);
}

// Empty if there is none.
std::string first_line_with(std::string_view start, const std::string& text) {
    const Words lines = split(text, '\n');
    const auto found = std::ranges::find_if(lines, [&](const std::string& line) { return line.starts_with(start); });
    return found != lines.end() ? *found : "";
}

std::string complaint_of(const Finished& finished) {
    if (finished.status == 128 + SIGALRM || !finished.was_in_time) return "it did not finish within a minute";
    constexpr std::string_view prefix = "cudiag: ";
    const std::string line = first_line_with(prefix, finished.printed);
    return line.empty() ? fmt::format("it ended with status {}", finished.status) : line.substr(prefix.size());
}

std::vector<Finding> findings_in(const fs::path& file) {
    try {
        return load_report(file).findings;
    } catch (const UserError&) {
        return {};
    }
}

}  // namespace

Trial run_trial(const std::string& task, const std::string& mode, bool with_dump) {
    constexpr std::chrono::seconds patience(180);  // the subject ends itself sooner, and is then diagnosed
    const ScratchFolder folder;
    Words command;
    if (!mode.empty()) command = {own_executable(), "run", "--quiet", "--mode", mode, "--dir", folder / "report"};
    if (with_dump) command.emplace_back("--dump");
    if (!mode.empty()) command.emplace_back("--");
    command.insert(command.end(), {own_executable(), "selftest-subject", task});
    const Finished finished = run_program(command, patience, [&] {
        drop_settings();
        if (with_dump) keep_dumps_within(folder / "");
    });
    return {.status = finished.status,
            .answer = first_line_with("{", finished.printed),
            .findings = findings_in(folder / "report/report.json"),
            .complaint = complaint_of(finished)};
}

Grade judge_fault(const Trial& trial, const std::string& mode, const std::string& cause, const std::string& kernel) {
    if (trial.status == 0) return {false, "the kernel did not fault"};
    if (trial.findings.empty()) return {false, "no finding; " + trial.complaint};
    const Finding& finding = trial.findings.front();
    if (finding.cause != cause) return {false, "taken for " + finding.cause};
    if (const Origin& origin = finding.origin; origin.exact)
        return origin.kernel == kernel ? Grade{true, "exact"} : Grade{false, "blamed " + origin.kernel};
    if (std::ranges::find(finding.suspects, kernel, &Suspect::kernel) == finding.suspects.end())
        return {false, "not among the suspects"};
    return {mode == "off", fmt::format("one of {} suspects", finding.suspects.size())};
}

Grade judge_dump(const Trial& trial, const std::string& cause, const std::string& kernel) {
    if (trial.findings.empty()) return judge_fault(trial, "sync", cause, kernel);
    const std::optional<DeviceCode>& code = trial.findings.front().origin.device_code;
    if (!code) return {false, "no dump was read"};
    if (Grade verdict = judge_fault(trial, "sync", cause, kernel); !verdict.passed) return verdict;
    if (!code->place || code->place->function != kernel) return {false, "no place in the kernel"};
    if (code->thread.empty()) return {true, "exact, no thread"};  // its warp had ended
    const std::vector<std::uint64_t> first{0, 0, 0};
    return code->block == first && code->thread == first ? Grade{true, "exact, with thread"}
                                                         : Grade{false, "the wrong thread"};
}

}  // namespace cudiag
