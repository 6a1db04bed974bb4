#include "cli/run/backlog.hpp"

#include <cstring>
#include <utility>

namespace cudiag {
namespace {

constexpr std::size_t longest_line = 4 << 10;
constexpr std::size_t most_excerpts = 32;

// The start of the line that holds `at`; or `at` itself, if that lies too far back.
std::size_t line_start(std::string_view text, std::size_t at) {
    const std::size_t from = at - std::min(at, longest_line);
    const void* newline = memrchr(text.data() + from, '\n', at - from);
    if (newline == nullptr) return from == 0 ? 0 : at;
    return static_cast<std::size_t>(static_cast<const char*>(newline) - text.data()) + 1;
}

// The first lines of an assertion. This must keep up with a pipe, which the log's rules cannot.
std::string_view assertion_in(std::string_view text) {
    constexpr std::string_view words = "] Assertion `";  // after the thread's number
    const std::size_t rarest = text.find(words.back());
    if (rarest == std::string_view::npos) return text.substr(text.size());
    const std::size_t from = rarest - std::min(rarest, words.size());
    const void* found = memmem(text.data() + from, text.size() - from, words.data(), words.size());
    if (found == nullptr) return text.substr(text.size());
    const auto at = static_cast<std::size_t>(static_cast<const char*>(found) - text.data());
    const std::size_t begin = line_start(text, at);
    const std::size_t end = line_start(text, std::min(text.size(), at + longest_line));
    return text.substr(begin, end > at ? end - begin : std::string_view::npos);
}

}  // namespace

void Backlog::add(std::string_view bytes) {
    while (!bytes.empty()) {
        if (pieces_.empty() || pieces_.back().text.size() == piece_size) start_piece();
        const std::string_view part = bytes.substr(0, piece_size - pieces_.back().text.size());
        pieces_.back().text += part;
        bytes.remove_prefix(part.size());
    }
}

void Backlog::start_piece() {
    if (pieces_.size() == most_pieces) skip_oldest();
    std::string text = std::exchange(spare_, {});
    text.reserve(piece_size);
    if (!pieces_.empty()) {
        std::string& last = pieces_.back().text;
        const std::size_t end = line_start(last, last.size());
        text.assign(last, end);
        last.resize(end);
    }
    pieces_.push_back({0, std::move(text)});
}

Backlog::Piece Backlog::take() {
    std::deque<Piece>& queue = excerpts_.empty() ? pieces_ : excerpts_;
    Piece piece = std::move(queue.front());
    queue.pop_front();
    return piece;
}

void Backlog::skip_oldest() {
    auto& [skipped, text] = pieces_.front();
    std::uint64_t rest = skipped + text.size();
    const std::string_view excerpt = excerpts_.size() < most_excerpts ? assertion_in(text) : "";
    if (!excerpt.empty()) {
        excerpts_.push_back({skipped + static_cast<std::size_t>(excerpt.data() - text.data()), std::string(excerpt)});
        rest -= excerpts_.back().skipped_before + excerpt.size();
    }
    text.clear();
    spare_ = std::move(text);
    pieces_.pop_front();
    pieces_.front().skipped_before += rest;
}

}  // namespace cudiag
