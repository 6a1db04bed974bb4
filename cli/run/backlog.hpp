// Text that has been passed on and not yet searched, in bounded memory.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>

namespace cudiag {

// When it is full the oldest text goes, but for the lines of kernels' assertions, which nothing else can replace.
class Backlog {
public:
    static constexpr std::size_t piece_size = 64 << 10;
    static constexpr std::size_t most_pieces = 128;

    // It ends with a line, unless the line is very long or the piece is the last.
    struct Piece {
        std::uint64_t skipped_before = 0;
        std::string text;
    };

    void add(std::string_view bytes);

    bool is_empty() const { return excerpts_.empty() && pieces_.empty(); }
    bool has_whole_piece() const { return !excerpts_.empty() || pieces_.size() > 1; }
    std::size_t piece_count() const { return pieces_.size(); }

    Piece take();
    // There must be a piece after it.
    void skip_oldest();

private:
    void start_piece();

    std::deque<Piece> excerpts_;  // of skipped pieces, so older than all the others
    std::deque<Piece> pieces_;
    std::string spare_;
};

}  // namespace cudiag
