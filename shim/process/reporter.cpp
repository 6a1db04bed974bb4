#include "process/reporter.hpp"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <csignal>
#include <cstdlib>
#include <cstring>

#include "base/format.hpp"
#include "base/settings.hpp"
#include "base/text.hpp"
#include "loader/loader.hpp"
#include "record/record_file.hpp"
#include "record/writer.hpp"

namespace cudiag::shim {
namespace {

constexpr unsigned reporter_time_limit_seconds = 120;

std::array<char, PATH_MAX + 32> reporter_path;

std::atomic<bool> is_located;

std::array<char*, 4096> reporter_environment;

void copy_environment_without_preloads() {
    std::size_t count = 0;
    for (char* entry : Environment()) {
        const bool has_room = count + 1 < reporter_environment.size();
        if (has_room && !std::string_view(entry).starts_with("LD_PRELOAD=")) reporter_environment[count++] = entry;
    }
    reporter_environment[count] = nullptr;
}

pid_t start_reporter(int input, const char* flag) {
    copy_environment_without_preloads();
    const std::array<const char*, 4> arguments{reporter_path.data(), "report-record", flag, nullptr};
    sigset_t alarm_only{};
    sigemptyset(&alarm_only);
    sigaddset(&alarm_only, SIGALRM);
    // fork() would run the program's atfork handlers, which may need locks that a crash has left held.
    // NOLINTBEGIN(*vfork, bugprone-unsafe-functions, clang-analyzer-unix.Vfork)
    const pid_t child = vfork();
    if (child == 0) {
        dup2(input, STDIN_FILENO);
        fcntl(STDIN_FILENO, F_SETFD, 0);
        sigprocmask(SIG_UNBLOCK, &alarm_only, nullptr);
        alarm(reporter_time_limit_seconds);
        execve(arguments[0], const_cast<char* const*>(arguments.data()), reporter_environment.data());
        _exit(EXIT_FAILURE);
    }
    // NOLINTEND(*vfork, bugprone-unsafe-functions, clang-analyzer-unix.Vfork)
    return child;
}

void send(int pipe, const record::Record& record) {
    const auto* bytes = reinterpret_cast<const char*>(&record);
    for (std::size_t sent = 0; sent < sizeof record;) {
        const ssize_t count = write(pipe, bytes + sent, sizeof record - sent);
        if (count < 0 && errno != EINTR) return;
        sent += static_cast<std::size_t>(std::max<ssize_t>(count, 0));
    }
}

bool run_reporter(const record::Record& record, const char* flag = nullptr) {
    if (access(reporter_path.data(), X_OK) != 0) return false;
    // The file stays whole if this process is killed now. Only a record without one goes through a pipe.
    std::array<int, 2> ends{open(record_path(), O_RDONLY | O_CLOEXEC), -1};
    if (ends[0] < 0 && pipe2(ends.data(), O_CLOEXEC) != 0) return false;
    const pid_t child = start_reporter(ends[0], flag);
    close(ends[0]);
    if (ends[1] >= 0) {
        if (child > 0) send(ends[1], record);
        close(ends[1]);
    }
    int status = 0;  // stays 0 if the program ignores SIGCHLD, and the kernel reaps the child
    while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR) {
    }
    return child > 0 && status == 0;
}

void print_failure(const record::Record& record) {
    const record::Failure& failure = record.header.has_fault != 0
                                         ? record.fault
                                         : *std::ranges::max_element(record.failures, {}, &record::Failure::last);
    const Arena arena = failure_arena();
    say(FMT_COMPILE("{} failed with status {}"), arena.text_at(failure.function, "?"), failure.status);
    if (failure.kernel != 0) say(FMT_COMPILE("its kernel was {}"), arena.text_at(failure.kernel));
}

void print_raw_facts(const record::Record& record) {
    if (record.header.crash.address != 0) {
        say(FMT_COMPILE("host code crashed on the GPU's memory"));
    } else {
        print_failure(record);
    }
    if (*record_path() == '\0') return;
    say(FMT_COMPILE("{} did not run; `cudiag report {}` gives the diagnosis"), reporter_path.data(), record_path());
}

class QuietSignals : Pinned {
public:
    QuietSignals() {
        sigemptyset(&quiet_);
        sigaddset(&quiet_, SIGPIPE);
        sigaddset(&quiet_, SIGCHLD);
        pthread_sigmask(SIG_BLOCK, &quiet_, &before_);
    }
    ~QuietSignals() {
        // A pending signal would reach the program once the mask is restored.
        const timespec now{};
        while (sigtimedwait(&quiet_, nullptr, &now) > 0) {
        }
        pthread_sigmask(SIG_SETMASK, &before_, nullptr);
    }

private:
    sigset_t quiet_{}, before_{};
};

}  // namespace

void locate_reporter() {
    if (is_located.exchange(true)) return;
    std::array<char, 2 * PATH_MAX> shim{};
    std::array<char, PATH_MAX> resolved{};
    const char* file = file_containing(reporter_path.data());
    format_into(shim, FMT_COMPILE("{}/{}"), file[0] == '/' ? "" : settings().working_folder.data(), file);
    if (realpath(shim.data(), resolved.data()) == nullptr) return;
    *std::strrchr(resolved.data(), '/') = '\0';
    format_into(reporter_path, FMT_COMPILE("{}/cudiag"), resolved.data());
    if (access(reporter_path.data(), X_OK) == 0) return;
    format_into(reporter_path, FMT_COMPILE("{}/../bin/cudiag"), resolved.data());
}

bool report(const record::Record& record) {
    const QuietSignals quiet;
    const bool reported = run_reporter(record);
    if (!reported) print_raw_facts(record);
    return reported;
}

bool report_living_on(const record::Record& record) {
    const QuietSignals quiet;
    return run_reporter(record, "--lives-on");
}

bool report_interruption(const record::Record& record) {
    const QuietSignals quiet;
    return run_reporter(record, "--interrupted");
}

void report_quietly(const record::Record& record) {
    const QuietSignals quiet;
    run_reporter(record);
}

}  // namespace cudiag::shim
