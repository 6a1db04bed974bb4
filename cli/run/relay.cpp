#include "cli/run/relay.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <csignal>

#include "cli/run/descriptors.hpp"
#include "cli/run/signals.hpp"
#include "cudiag/relay_link.hpp"
#include "support/system/self.hpp"

namespace cudiag {
namespace {

using namespace std::chrono_literals;

constexpr auto catch_up_patience = 500ms;
constexpr int stall_ms = 1000;
constexpr int interrupting_signal = SIGTRAP;  // one that is neither blocked nor forwarded

bool is_plain_file(int descriptor) {
    struct stat info {};
    return fstat(descriptor, &info) == 0 && S_ISREG(info.st_mode);
}

StandInTerminal::Ends open_pipe() {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) return {};
    return {Descriptor(ends[0]), Descriptor(ends[1])};
}

// Makes a blocked call of the thread return.
void interrupt(std::thread& thread) {
    struct sigaction action {};
    action.sa_handler = [](int) {};
    sigaction(interrupting_signal, &action, nullptr);
    pthread_kill(thread.native_handle(), interrupting_signal);
}

// A signal for the job is not for this process, whose daemon may outlive it; one that is sent to it ends it.
void become_daemon() {
    setsid();
    prctl(PR_SET_NAME, "cudiag-relay");
    std::error_code ignored;
    fs::current_path("/", ignored);
    sigset_t stops;
    sigemptyset(&stops);
    for (const int stop : ending_signals) {
        std::signal(stop, SIG_DFL);
        sigaddset(&stops, stop);
    }
    sigprocmask(SIG_UNBLOCK, &stops, nullptr);
}

}  // namespace

Relay::Relay(std::vector<int> carried) : carried_(std::move(carried)), wake_(eventfd(0, EFD_CLOEXEC)) {
    if (carried_.empty() || !wake_.is_open()) return;
    const bool is_terminal = isatty(STDERR_FILENO) != 0;
    auto [source, command_end] = is_terminal ? terminal_.open() : open_pipe();
    if (!command_end.is_open()) return;
    channel_.emplace(std::move(source), std::move(command_end), transcript_);
    try {
        thread_ = std::thread([this] { relay_until_told(); });
    } catch (const std::system_error&) {
        channel_.reset();
        return;
    }
    if (is_terminal || is_plain_file(STDERR_FILENO)) open_link();
}

Relay::~Relay() {
    finish([] { return true; });
}

void Relay::open_link() {
    Descriptor listener(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    if (!listener.is_open()) return;
    sockaddr_un address{.sun_family = AF_UNIX};
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof address;
    struct stat info {};
    // With no name given, the kernel picks an abstract one, which leaves no file.
    if (bind(listener.get(), generic, sizeof address.sun_family) != 0 || listen(listener.get(), SOMAXCONN) != 0 ||
        getsockname(listener.get(), generic, &size) != 0 || fstat(channel_->command_end(), &info) != 0)
        return;
    link_socket_ = std::move(listener);
    link_ = fmt::format("{} {} {} {} {} {}", &address.sun_path[1], info.st_dev, info.st_ino, relay_link::stamp_of(info),
                        terminal_.path(), terminal_.real_path());
}

void Relay::answer_link() {
    const Descriptor asker(accept4(link_socket_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!relay_link::is_own_peer(asker.get())) return;
    channel_->pass_all();
    relay_link::Answer(channel_->take_recent_error(), STDERR_FILENO).send(asker.get());
}

void Relay::attach_child() const {
    if (!channel_) return;
    for (const int number : carried_) dup2(channel_->command_end(), number);
}

void Relay::start() {
    const std::lock_guard guard(lock_);
    has_started_ = true;
    changed_.notify_all();
}

// Waits for something to do, and does it. True if another thread has asked for something.
bool Relay::take_turn() {
    const bool follows = terminal_.is_open() && channel_->is_open();
    std::array<pollfd, 5> watched{{{channel_->awaited(), POLLIN, 0},
                                   {channel_->watched_sink(), 0, 0},
                                   {link_socket_.get(), POLLIN, 0},
                                   {follows ? terminal_.awaited() : -1, POLLIN, 0},
                                   {wake_.get(), POLLIN, 0}}};
    poll(watched.data(), watched.size(), follows ? StandInTerminal::follow_interval_ms : channel_->patience_ms());
    const auto& [text, sink, link, keys, wake] = watched;
    if (follows && (keys.revents != 0 || monotonic_ms() - followed_ms_ >= StandInTerminal::follow_interval_ms)) {
        terminal_.follow(channel_->source());
        followed_ms_ = monotonic_ms();
    }
    if (sink.revents != 0) channel_->hang_up();
    if (text.revents != 0 || channel_->patience_ms() == 0) channel_->pass_some();
    if (link.revents != 0) answer_link();
    eventfd_t requests = 0;
    return wake.revents != 0 && eventfd_read(wake_.get(), &requests) == 0;
}

void Relay::relay_until_told() {
    std::unique_lock guard(lock_);
    changed_.wait(guard, [&] { return has_started_; });
    while (!is_finishing_) {
        const std::uint64_t asked = asked_;
        guard.unlock();
        channel_->pass_all();
        guard.lock();
        served_ = asked;
        changed_.notify_all();
        guard.unlock();
        while (!take_turn()) {
        }
        guard.lock();
    }
    guard.unlock();
    terminal_.release();
    channel_->release_command_end();
    channel_->pass_all();
    guard.lock();
    has_finished_ = true;
    changed_.notify_all();
}

void Relay::catch_up() {
    if (!channel_) return;
    std::unique_lock guard(lock_);
    const std::uint64_t request = ++asked_;
    eventfd_write(wake_.get(), 1);
    changed_.wait_for(guard, catch_up_patience, [&] { return served_ >= request || has_finished_; });
}

Output Relay::so_far() {
    catch_up();
    return transcript_.so_far();
}

void Relay::hand_over_to_background() {
    if (fork() != 0) return;
    close_all_but({STDERR_FILENO, channel_->source(), link_socket_.get(), wake_.get()});
    become_daemon();
    channel_->leave_transcript();
    channel_->set_interrupted(false);
    while (channel_->is_open()) take_turn();
    _exit(0);
}

bool Relay::finish(const std::function<bool()>& is_to_stop) {
    if (!thread_.joinable()) return true;
    std::unique_lock guard(lock_);
    has_started_ = is_finishing_ = true;
    changed_.notify_all();
    eventfd_write(wake_.get(), 1);
    bool is_stalled = false;
    for (std::uint64_t taken = channel_->bytes_taken();
         !changed_.wait_for(guard, is_stalled ? 10ms : stall_ms * 1ms, [&] { return has_finished_; });) {
        const std::uint64_t before = std::exchange(taken, channel_->bytes_taken());
        is_stalled = is_stalled || (taken == before && is_to_stop());
        channel_->set_interrupted(is_stalled);
        if (is_stalled) interrupt(thread_);
    }
    guard.unlock();
    thread_.join();
    if (channel_->is_open()) hand_over_to_background();
    link_socket_.reset();
    pollfd sink{STDERR_FILENO, POLLOUT, 0};
    if (is_stalled || (is_to_stop() && poll(&sink, 1, stall_ms) == 0)) point_at_nothing(STDERR_FILENO);
    return !is_stalled;
}

}  // namespace cudiag
