#include "cli/run/transcript.hpp"

#include <utility>

#include "analyzers/log/rules.hpp"

namespace cudiag {
namespace {

using namespace std::chrono_literals;

constexpr int rest_per_work = 7;  // so it takes an eighth of a core at most
constexpr std::chrono::nanoseconds catch_up_time = 500ms;
constexpr int pieces_always_read = 2;

// The thread's own, so that a busy machine does not change a diagnosis.
std::chrono::nanoseconds processor_time() {
    timespec time{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace

Transcript::Transcript() {
    try {
        thread_ = std::thread([this] { follow(); });
    } catch (const std::system_error&) {
        return;  // at the limit of threads, the backlog is searched when it is asked for
    }
}

Transcript::~Transcript() {
    std::unique_lock guard(lock_);
    is_closing_ = true;
    changed_.notify_one();
    guard.unlock();
    if (thread_.joinable()) thread_.join();
}

std::span<char> Transcript::room() {
    const std::lock_guard guard(lock_);
    return backlog_.room();
}

void Transcript::commit(std::size_t count) {
    const std::lock_guard guard(lock_);
    const bool had_work = has_work();
    backlog_.commit(count);
    if (!had_work && has_work()) changed_.notify_one();
}

bool Transcript::has_work() const { return backlog_.end() - backlog_.begin() >= Backlog::piece_size; }

std::chrono::nanoseconds Transcript::search(const Backlog::Piece& piece) {
    if (!reader_) reader_.emplace(message_rules());
    const auto start = processor_time();
    if (piece.skipped_before != 0) reader_->skip(piece.skipped_before);
    reader_->add(piece.text);
    return processor_time() - start;
}

void Transcript::follow() {
    std::unique_lock guard(lock_, std::defer_lock);
    for (std::chrono::nanoseconds owed{};;) {
        guard.lock();
        // A shorter sleep would be mostly the timer's own delay.
        if (owed > 1ms) changed_.wait_for(guard, std::exchange(owed, {}), [&] { return is_closing_; });
        changed_.wait(guard, [&] { return is_closing_ || has_work(); });
        if (is_closing_) return;
        guard.unlock();

        const std::lock_guard reading(reader_lock_);
        guard.lock();
        const Backlog::Piece piece = has_work() ? backlog_.take() : Backlog::Piece();
        guard.unlock();
        try {
            owed += rest_per_work * search(piece);
        } catch (const std::bad_alloc&) {
            return;  // the command must not die of this
        }
    }
}

Output Transcript::so_far() {
    const std::lock_guard reading(reader_lock_);
    std::unique_lock guard(lock_);
    const std::uint64_t end = backlog_.end();
    const auto pieces_left = [&] {
        return static_cast<int>((end - std::min(end, backlog_.begin())) / Backlog::piece_size);
    };
    // The first half of the time shows how fast this text can be read. The rest is for its end.
    std::chrono::nanoseconds spent{};
    for (auto latest = spent; backlog_.begin() < end || (backlog_.has_excerpts() && spent < catch_up_time);
         spent += latest) {
        while (spent > catch_up_time / 2 && pieces_left() >= pieces_always_read &&
               spent + latest * pieces_left() > catch_up_time)
            backlog_.skip_piece();
        const Backlog::Piece piece = backlog_.take();
        guard.unlock();
        latest = search(piece);
        guard.lock();
    }
    guard.unlock();
    return reader_ ? OutputReader(*reader_).finish() : Output();
}

}  // namespace cudiag
