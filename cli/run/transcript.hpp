// Searches what the command prints, on a thread of its own, so that the command never waits for the search.
#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>

#include "cli/run/backlog.hpp"
#include "sources/log/output_reader.hpp"

namespace cudiag {

class Transcript {
public:
    Transcript();
    ~Transcript();
    Transcript(const Transcript&) = delete;
    Transcript& operator=(const Transcript&) = delete;

    // For one thread. As Backlog has them.
    std::span<char> room();
    void commit(std::size_t count);

    // Of all that was added. It takes a bounded time: where that is too short, older text is skipped.
    Output so_far();

private:
    bool has_work() const;
    void follow();
    std::chrono::nanoseconds search(const Backlog::Piece& piece);

    std::mutex reader_lock_;              // taken first
    std::optional<OutputReader> reader_;  // made for the first text, so that the command need not wait for its rules

    std::mutex lock_;
    std::condition_variable changed_;
    Backlog backlog_;
    bool is_closing_ = false;
    std::thread thread_;
};

}  // namespace cudiag
