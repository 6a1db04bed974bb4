#include "cli/run/transcript.hpp"

#include <utility>

#include "analyzers/log/rules.hpp"

namespace cudiag {
namespace {

using namespace std::chrono_literals;

constexpr int rest_per_work = 3;  // so it takes a quarter of a core at most
constexpr std::chrono::nanoseconds catch_up_time = 500ms;
constexpr std::size_t pieces_always_read = 2;

// The thread's own, so that a busy machine does not change a diagnosis.
std::chrono::nanoseconds processor_time() {
    timespec time{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace

Transcript::Transcript() : reader_(message_rules()) {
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

void Transcript::add(std::string_view bytes) {
    const std::lock_guard guard(lock_);
    const bool had_work = backlog_.has_whole_piece();
    backlog_.add(bytes);
    if (!had_work && backlog_.has_whole_piece()) changed_.notify_one();
}

std::chrono::nanoseconds Transcript::search(const Backlog::Piece& piece) {
    const auto start = processor_time();
    if (piece.skipped_before != 0) reader_.skip(piece.skipped_before);
    reader_.add(piece.text);
    return processor_time() - start;
}

void Transcript::follow() {
    std::unique_lock guard(lock_, std::defer_lock);
    for (std::chrono::nanoseconds owed{};;) {
        guard.lock();
        // A shorter sleep would be mostly the timer's own delay.
        if (owed > 1ms) changed_.wait_for(guard, std::exchange(owed, {}), [&] { return is_closing_; });
        changed_.wait(guard, [&] { return is_closing_ || backlog_.has_whole_piece(); });
        if (is_closing_) return;
        guard.unlock();

        const std::lock_guard reading(reader_lock_);
        guard.lock();
        const Backlog::Piece piece = backlog_.has_whole_piece() ? backlog_.take() : Backlog::Piece();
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
    Backlog waiting = std::exchange(backlog_, {});
    guard.unlock();
    // The first half of the time shows how fast this text can be read. The rest is for its end.
    for (std::chrono::nanoseconds spent{}, latest{}; !waiting.is_empty(); spent += latest) {
        while (spent > catch_up_time / 2 && waiting.piece_count() > pieces_always_read &&
               spent + latest * static_cast<int>(waiting.piece_count()) > catch_up_time)
            waiting.skip_oldest();
        latest = search(waiting.take());
    }
    return OutputReader(reader_).finish();
}

}  // namespace cudiag
