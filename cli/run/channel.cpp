#include "cli/run/channel.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>

#include <array>
#include <climits>

#include "support/system/self.hpp"

namespace cudiag {
namespace {

// Room for the command to write on while its last bytes are handled. All of a user's pipes share 64 MiB.
constexpr std::size_t capacity = Backlog::room_size;
constexpr std::int64_t refusal_ms = 1000;

std::size_t bytes_in(int descriptor) {
    int count = 0;
    return ioctl(descriptor, FIONREAD, &count) == 0 ? static_cast<std::size_t>(count) : 0;
}

}  // namespace

Channel::Channel(Descriptor source, Descriptor command_end, Transcript& transcript)
    : source_(std::move(source)), command_end_(std::move(command_end)), transcript_(&transcript) {
    fcntl(source_.get(), F_SETFL, O_NONBLOCK);
    fcntl(source_.get(), F_SETPIPE_SZ, capacity);
    struct stat own {};
    struct stat sink {};
    if (fstat(source_.get(), &own) != 0 || fstat(STDERR_FILENO, &sink) != 0) return;
    joins_pipes_ = S_ISFIFO(sink.st_mode);
    // A named pipe may get another reader.
    can_hang_up_ = joins_pipes_ ? sink.st_dev == own.st_dev : isatty(STDERR_FILENO) != 0;
}

int Channel::patience_ms() const {
    if (!unsent_.empty()) return 0;
    return is_refusing() ? static_cast<int>(std::max<std::int64_t>(refusing_until_ms_ - monotonic_ms(), 0)) : -1;
}

std::size_t Channel::pass_some() {
    if (is_refusing() && patience_ms() == 0) accept_writes();
    send();
    if (is_refusing() || is_interrupted_ || !is_open()) return 0;
    // Other programs may write to the same pipe, and a line that was one write must stay in one piece. A plain write
    // promises that only up to PIPE_BUF; tee() hands over whole pages, and copies nothing.
    const std::size_t waiting = joins_pipes_ ? std::min(bytes_in(source()), capacity) : 0;
    while (waiting > PIPE_BUF) {
        const ssize_t count = tee(source(), STDERR_FILENO, waiting, SPLICE_F_NONBLOCK);
        if (count > 0) return take(static_cast<std::size_t>(count)).size();
        if (errno != EAGAIN) break;
        if (!wait_for_room()) return 0;
    }
    unsent_ = take(waiting != 0 ? waiting : capacity);
    const std::size_t count = unsent_.size();
    send();
    return count;
}

void Channel::pass_all() {
    const auto most = std::max(bytes_in(source()), capacity);
    for (std::size_t passed = 0, count = 1; count != 0 && passed <= most; passed += count) count = pass_some();
}

bool Channel::wait_for_room() const {
    pollfd sink{STDERR_FILENO, POLLOUT, 0};
    if (!is_interrupted_) poll(&sink, 1, -1);
    return !is_interrupted_;
}

std::string_view Channel::take(std::size_t most) {
    const std::span<char> room = transcript_ != nullptr ? transcript_->room() : std::span(own_room_);
    const ssize_t count = read(source(), room.data(), most);
    if (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR)) source_.reset();
    if (count <= 0) return {};
    const std::string_view bytes(room.data(), static_cast<std::size_t>(count));
    bytes_taken_ += bytes.size();
    if (transcript_ != nullptr) transcript_->commit(bytes.size());
    return bytes;
}

void Channel::send() {
    while (!unsent_.empty() && !is_interrupted_) {
        const ssize_t count = write(STDERR_FILENO, unsent_.data(), unsent_.size());
        if (count >= 0) {
            unsent_.remove_prefix(static_cast<std::size_t>(count));
        } else if (errno == EAGAIN) {
            wait_for_room();
        } else if (errno != EINTR) {
            fail(errno);
        }
    }
}

void Channel::fail(int error) {
    unsent_ = {};
    recent_error_ = error;
    if (error_ == 0) error_ = error;
    if (error == EPIPE || error == ECONNRESET || isatty(source()) != 0) {
        hang_up();
    } else if (command_end_.is_open()) {
        refuse_writes();
    }
}

// It is still evidence.
void Channel::discard_waiting() {
    for (std::size_t taken = 0, count = 1; count != 0 && taken < capacity; taken += count)
        count = is_open() ? take(capacity).size() : 0;
}

// The command then finds its pipe broken or its terminal gone, as it would have.
void Channel::hang_up() {
    const std::uint64_t before = bytes_taken_;
    discard_waiting();
    if (error_ == 0 && bytes_taken_ != before) error_ = joins_pipes_ ? EPIPE : EIO;
    source_.reset();
}

// Closing the pipe would raise SIGPIPE, and kill a program that ignores a full disk. A pipe that is full and does not
// block gives a plain error, and can be opened again when the disk has room.
void Channel::refuse_writes() {
    discard_waiting();
    fcntl(source(), F_SETPIPE_SZ, capacity);  // the command may have enlarged it, and one read must empty it
    command_flags_ = fcntl(command_end(), F_GETFL);
    fcntl(command_end(), F_SETFL, command_flags_ | O_NONBLOCK);
    const std::array<char, PIPE_BUF> filling{};
    while (write(command_end(), filling.data(), filling.size()) > 0) {
    }
    refusing_until_ms_ = monotonic_ms() + refusal_ms;
}

void Channel::accept_writes() {
    const std::span<char> room = transcript_->room();
    const ssize_t count = read(source(), room.data(), room.size());
    const std::string_view held(room.data(), static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
    transcript_->commit(held.find_last_not_of('\0') + 1);
    fcntl(command_end(), F_SETFL, command_flags_);
    refusing_until_ms_ = 0;
}

void Channel::release_command_end() {
    if (is_refusing()) accept_writes();
    command_end_.reset();
}

void Channel::leave_transcript() {
    transcript_ = nullptr;
    own_room_.resize(capacity);
}

}  // namespace cudiag
