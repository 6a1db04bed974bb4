#include "cli/run/backlog.hpp"

#include <array>
#include <bit>
#include <cstring>
#include <utility>

namespace cudiag {
namespace {

constexpr std::size_t longest_line = 4 << 10;
constexpr std::size_t most_excerpts = 32;
constexpr std::string_view assertion_words = "] Assertion `";  // after the thread's number
constexpr std::size_t overhang = Backlog::room_size + assertion_words.size();

// The start of the line that holds `at`; or `at` itself, if that lies too far back.
std::size_t line_start(std::string_view text, std::size_t at) {
    const std::size_t from = at - std::min(at, longest_line);
    const void* newline = memrchr(text.data() + from, '\n', at - from);
    if (newline == nullptr) return from == 0 ? 0 : at;
    return static_cast<std::size_t>(static_cast<const char*>(newline) - text.data()) + 1;
}

using Block = char __attribute__((vector_size(16)));
using Halves = std::uint64_t __attribute__((vector_size(16)));  // as an array, GCC would keep the result in memory

constexpr std::size_t stretch_size = 32 * sizeof(Block);

// Whether the words start in the stretch, judged by every `step`th letter.
template <std::size_t step>
bool starts_assertion(const char* stretch) {
    constexpr std::size_t letters = assertion_words.size();
    auto found = Block{} != 0;
    for (const char* block = stretch; block != stretch + stretch_size; block += sizeof(Block)) {
        auto matches = Block{} == 0;
#pragma GCC unroll 16
        for (std::size_t letter = 0; letter < letters; letter += step) {
            Block bytes;
            std::memcpy(&bytes, block + letter, sizeof bytes);
            matches &= bytes == assertion_words[letter];
        }
        found |= matches;
    }
    const auto halves = std::bit_cast<Halves>(found);
    return (halves[0] | halves[1]) != 0;
}

// It must keep up with a pipe on any text, which memmem() does not where the words nearly match.
std::size_t find_assertion(std::string_view text) {
    const std::size_t rarest = text.find(assertion_words.back());
    if (rarest == std::string_view::npos) return rarest;
    constexpr std::size_t first_and_last = assertion_words.size() - 1;
    std::size_t at = rarest - std::min(rarest, assertion_words.size());
    while (at + stretch_size + assertion_words.size() <= text.size() &&
           !(starts_assertion<first_and_last>(&text[at]) && starts_assertion<1>(&text[at])))
        at += stretch_size;
    return text.find(assertion_words, at);
}

}  // namespace

// Aligned as a pipe's pages are. An AMD EPYC copies more slowly to malloc()'s 16 bytes past such a border.
struct alignas(4096) Backlog::Ring : std::array<char, capacity + overhang> {};

Backlog::Backlog() : ring_(std::make_unique_for_overwrite<Ring>()) {}

Backlog::~Backlog() = default;

std::string_view Backlog::view(std::uint64_t position, std::size_t most) const {
    return {ring_->data() + position % capacity, std::min<std::uint64_t>(most, end_ - position)};
}

std::span<char> Backlog::room() {
    while (end_ + room_size - begin_ > capacity) skip_piece();
    return {ring_->data() + end_ % capacity, room_size};
}

void Backlog::commit(std::size_t count) {
    const std::size_t at = end_ % capacity;
    if (at + count > capacity) std::memcpy(ring_->data(), ring_->data() + capacity, at + count - capacity);
    if (at < overhang) std::memcpy(ring_->data() + capacity + at, ring_->data() + at, std::min(count, overhang - at));
    const std::uint64_t from = std::max(begin_, end_ - std::min<std::uint64_t>(end_, assertion_words.size()));
    end_ += count;
    look_for_assertion(from);
}

void Backlog::look_for_assertion(std::uint64_t from) {
    for (;;) {
        if (!assertions_.empty()) from = std::max(from, assertions_.back() + piece_size);
        const std::size_t found = from < end_ ? find_assertion(view(from, overhang)) : std::string_view::npos;
        if (found == std::string_view::npos) return;
        assertions_.push_back(from + found);
    }
}

std::string_view Backlog::next_piece() const {
    const std::string_view text = view(begin_, piece_size);
    return text.size() < piece_size ? text : text.substr(0, line_start(text, text.size()));
}

Backlog::Piece Backlog::take() {
    if (has_excerpts()) {
        Piece excerpt = std::move(excerpts_.front());
        excerpts_.pop_front();
        return excerpt;
    }
    Piece piece{std::exchange(skipped_, 0), std::string(next_piece())};
    begin_ += piece.text.size();
    while (!assertions_.empty() && assertions_.front() < begin_) assertions_.pop_front();
    return piece;
}

void Backlog::skip_piece() {
    std::size_t size = next_piece().size();
    if (!assertions_.empty() && assertions_.front() < begin_ + size) {
        const std::size_t at = assertions_.front() - begin_;
        assertions_.pop_front();
        if (excerpts_.size() < most_excerpts) {
            const std::string_view text = view(begin_, at + longest_line);
            const std::size_t first = line_start(text, at);
            const std::size_t last = line_start(text, text.size());
            const std::string_view lines = text.substr(first, last > at ? last - first : std::string_view::npos);
            excerpts_.push_back({std::exchange(skipped_, 0) + first, std::string(lines)});
            begin_ += first + lines.size();
            size = 0;
        }
    }
    begin_ += size;
    skipped_ += size;
}

}  // namespace cudiag
