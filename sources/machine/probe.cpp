#include "sources/machine/probe.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>

#include "support/system/programs.hpp"

namespace cudiag {
namespace {

using Clock = std::chrono::steady_clock;

// A child that is stuck in the kernel cannot be killed. It must hold nothing that a shell or a pipeline waits for.
void let_go_of_descriptors(int kept) {
    const int nothing = ::open("/dev/null", O_RDWR);
    for (const int standard : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
        if (nothing < 0 || dup2(nothing, standard) < 0) close(standard);
    }
    for (const fs::path& entry : entries_of("/proc/self/fd")) {
        const auto number = static_cast<int>(parse_integer(entry.filename().string()).value_or(0));
        if (number > STDERR_FILENO && number != kept) close(number);
    }
}

[[noreturn]] void be_child(const std::function<void(const Teller&)>& ask, int pipe) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    const rlimit no_core_file{};
    setrlimit(RLIMIT_CORE, &no_core_file);

    try {
        let_go_of_descriptors(pipe);
        const Teller teller(pipe);
        ask(teller);
        teller.tell("finished", true);
    } catch (...) {
        _exit(EXIT_FAILURE);
    }
    _exit(EXIT_SUCCESS);
}

}  // namespace

void* Teller::open(const char* library) const {
    tell("step", std::string("loading ") + library);
    void* handle = dlopen(library, RTLD_LAZY | RTLD_LOCAL);
    if (const char* error = handle == nullptr ? dlerror() : nullptr) tell("load_error", error);
    return handle;
}

Probe::Probe(const std::function<void(const Teller&)>& ask, std::chrono::milliseconds patience)
    : start_(Clock::now()), deadline_(start_ + patience) {
    Pipe pipe;
    child_ = fork();
    if (child_ < 0) throw UserError("cannot start a process: " + error_text());
    if (child_ == 0) be_child(ask, pipe.writer.get());
    pipe_ = std::move(pipe.reader);
}

Probe::~Probe() {
    if (child_ > 0) end_child(child_);
}

Answers Probe::wait(const std::function<void(std::uint64_t)>& waiting) {
    constexpr std::chrono::milliseconds turn(200);
    std::string told;
    bool has_ended = false;
    for (Clock::time_point until = Clock::now();
         !(has_ended = read_until(pipe_.get(), until, told)) && until < deadline_;) {
        if (waiting) waiting(static_cast<std::uint64_t>((until - start_) / std::chrono::seconds(1)));
        until = std::min(until + turn, deadline_);
    }
    const int status = end_child(std::exchange(child_, -1));
    Answers answers{.signal = WIFSIGNALED(status) && WTERMSIG(status) != SIGKILL ? WTERMSIG(status) : 0};
    const Words words = split(told, '\0');
    for (std::size_t at = 0; at + 1 < words.size(); at += 2) answers.facts[words[at]] = words[at + 1];
    answers.step = answers.text("step");
    if (!answers.facts.contains("finished"))
        answers.ending = has_ended ? Answers::Ending::crashed : Answers::Ending::hung;
    return answers;
}

}  // namespace cudiag
