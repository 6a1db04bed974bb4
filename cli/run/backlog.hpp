// Text that has been passed on and not yet searched, in a ring.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace cudiag {

// When it is full the oldest text goes, but for the lines of kernels' assertions, which nothing else can replace.
class Backlog {
public:
    static constexpr std::size_t capacity = 8 << 20;
    static constexpr std::size_t room_size = 256 << 10;
    static constexpr std::size_t piece_size = 64 << 10;

    // It ends with a line, unless the line is very long or the piece is the last.
    struct Piece {
        std::uint64_t skipped_before = 0;
        std::string text;
    };

    Backlog();
    ~Backlog();

    // New text is read straight into this, since one more copy would slow the program. It stays there until the next.
    std::span<char> room();
    void commit(std::size_t count);

    // Positions in all the text.
    std::uint64_t begin() const { return begin_; }
    std::uint64_t end() const { return end_; }
    bool has_excerpts() const { return !excerpts_.empty(); }

    // Excerpts come first.
    Piece take();
    void skip_piece();

private:
    struct Ring;

    std::string_view view(std::uint64_t position, std::size_t most) const;
    std::string_view next_piece() const;
    void look_for_assertion(std::uint64_t from);

    // Its pages are touched only as text comes.
    std::unique_ptr<Ring> ring_;  // its start is repeated behind its end, so that no view wraps
    std::uint64_t begin_ = 0, end_ = 0;
    std::uint64_t skipped_ = 0;             // just before `begin_`
    std::deque<std::uint64_t> assertions_;  // in the ring, a piece or more apart
    std::deque<Piece> excerpts_;            // of skipped pieces
};

}  // namespace cudiag
