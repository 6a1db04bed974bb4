#include "cli/selftest/trial.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>

#include <csignal>
#include <fstream>

#include "analyzers/text.hpp"
#include "cli/system.hpp"

namespace cudiag {
namespace {

using nlohmann::json;

class ScratchFolder {
public:
    ScratchFolder() {
        const std::string parent = variable("TMPDIR").starts_with('/') ? variable("TMPDIR") : "/tmp";
        std::string pattern = parent + "/cudiag-selftest-XXXXXX";
        if (mkdtemp(pattern.data()) == nullptr)
            throw UserError(fmt::format("cannot make a folder in {}: {}", parent, error_text()));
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

// Without the settings that would change what is measured.
std::vector<std::string> clean_environment() {
    std::vector<std::string> kept;
    for (char** entry = environ; *entry != nullptr; ++entry) {
        std::string text = *entry;
        const bool is_a_setting = text.starts_with("CUDIAG_") && !text.starts_with("CUDIAG_SYSTEM_ROOT=");
        if (is_a_setting || text.starts_with("CUDA_LAUNCH_BLOCKING=") ||
            text.starts_with("CUDA_ENABLE_COREDUMP_ON_EXCEPTION=")) {
            continue;
        }
        if (text.starts_with("LD_PRELOAD=")) {
            std::replace(text.begin(), text.end(), ' ', ':');
            std::vector<std::string> libraries = split(text.substr(text.find('=') + 1), ':');
            std::erase_if(libraries, [](const std::string& path) { return file_name(path) == "libcudiag.so"; });
            text = "LD_PRELOAD=" + join(libraries, ":");
        }
        kept.push_back(text);
    }
    return kept;
}

std::vector<char*> pointers_to(std::vector<std::string>& words) {
    std::vector<char*> pointers(words.size() + 1);
    std::transform(words.begin(), words.end(), pointers.begin(), [](std::string& word) { return word.data(); });
    return pointers;
}

int run_to_files(std::vector<std::string> command, const fs::path& output, const fs::path& errors) {
    std::vector<std::string> environment = clean_environment();
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, output.c_str(), O_WRONLY | O_CREAT, 0600);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, errors.c_str(), O_WRONLY | O_CREAT, 0600);
    std::signal(SIGCHLD, SIG_DFL);  // if it was ignored, there would be no status to wait for
    pid_t child = 0;
    const int error = posix_spawn(&child, command.front().c_str(), &actions, nullptr, pointers_to(command).data(),
                                  pointers_to(environment).data());
    posix_spawn_file_actions_destroy(&actions);
    if (error != 0) throw UserError(fmt::format("cannot start {}: {}", command.front(), error_text(error)));
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
    }
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

json object_in(const fs::path& file) {
    std::ifstream stream(file);
    const json parsed = json::parse(stream, nullptr, false);
    return parsed.is_object() ? parsed : json();
}

std::string complaint_in(const fs::path& errors, int status) {
    if (status == 128 + SIGALRM) return "it did not finish within a minute";
    constexpr std::string_view prefix = "cudiag: ";
    std::ifstream stream(errors);
    for (std::string line; std::getline(stream, line);) {
        if (line.starts_with(prefix)) return line.substr(prefix.size());
    }
    return fmt::format("it ended with status {}", status);
}

}  // namespace

Trial run_trial(const std::string& task, const std::string& mode) {
    const ScratchFolder folder;
    const std::string self = fs::read_symlink("/proc/self/exe");
    std::vector<std::string> command;
    if (!mode.empty()) command = {self, "run", "--quiet", "--mode", mode, "--dir", folder / "report", "--"};
    command.insert(command.end(), {self, "selftest-subject", task});

    Trial trial;
    trial.status = run_to_files(command, folder / "output", folder / "errors");
    trial.printed = object_in(folder / "output");
    const json report = object_in(folder / "report" / "report.json");
    trial.findings = report.contains("findings") ? report["findings"] : json::array();
    trial.complaint = complaint_in(folder / "errors", trial.status);
    return trial;
}

Verdict judge_fault(const Trial& trial, const std::string& mode, const std::string& cause, const std::string& kernel) {
    if (trial.status == 0) return {false, "the kernel did not fault"};
    if (trial.findings.empty()) return {false, "no finding; " + trial.complaint};
    const json& finding = trial.findings.front();
    if (finding.value("cause", "") != cause) return {false, "taken for " + finding.value("cause", "")};
    if (const json origin = finding.value("origin", json::object()); origin.value("exact", false)) {
        const std::string blamed = origin.value("kernel", "");
        return blamed == kernel ? Verdict{true, "exact"} : Verdict{false, "blamed " + blamed};
    }
    const json suspects = finding.value("suspects", json::array());
    const auto is_culprit = [&](const json& suspect) { return suspect.value("kernel", "") == kernel; };
    if (std::none_of(suspects.begin(), suspects.end(), is_culprit)) return {false, "not among the suspects"};
    return {mode == "off", fmt::format("one of {} suspects", suspects.size())};
}

}  // namespace cudiag
