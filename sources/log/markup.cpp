#include "sources/log/markup.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstdint>
#include <cstring>

#include "support/text/letters.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

constexpr std::size_t longest_sequence = 256;

// The compiler's own vector type, so that this is fast on any processor.
using Block = unsigned char __attribute__((vector_size(16)));

// Copies a block, and returns how many of its bytes come before one that may start a sequence.
inline std::size_t copy_plain(const char* from, char* to) {
    Block bytes;
    std::memcpy(&bytes, from, sizeof bytes);
    std::memcpy(to, &bytes, sizeof bytes);
    const auto starts = (bytes == 0x1b) | (bytes == '\\') | (bytes == '&') | (bytes == 0xc2) | (bytes == 0);
    std::uint64_t halves[2];
    std::memcpy(halves, &starts, sizeof halves);
    if ((halves[0] | halves[1]) == 0) return sizeof bytes;
    return static_cast<std::size_t>(halves[0] != 0 ? std::countr_zero(halves[0]) : 64 + std::countr_zero(halves[1])) /
           8;
}

// Each of these gives the length of the sequence that `text` starts with, or 0, and appends what it stands for.

std::size_t skip_control_sequence(std::string_view text, std::size_t bracket) {
    std::size_t end = bracket + 1;
    while (end < text.size() && text[end] >= '0' && text[end] <= '?') ++end;
    return end < text.size() && text[end] >= '@' && text[end] <= '~' ? end + 1 : end;
}

std::size_t skip_escape(std::string_view text) {
    if (text.size() < 2) return 1;
    if (text[1] == '[') return skip_control_sequence(text, 1);
    if (text[1] == '(' && text.size() > 2 && text[2] == 'B') return 3;
    if (text[1] != ']') return 1;
    const std::size_t end = text.find_first_of("\a\x1b\n", 2);  // a title or a link
    if (end == std::string_view::npos || text[end] == '\n') return 2;
    return text.substr(end).starts_with("\x1b\\") ? end + 2 : end + (text[end] == '\a' ? 1 : 0);
}

// As JSON, Python and the shell write an escape.
std::size_t skip_spelled_escape(std::string_view text) {
    if (text.size() < 2 || (text[1] != 'u' && text[1] != 'x' && text[1] != '0')) return 0;
    for (const std::string_view form : {"\\u001b[", "\\u001B[", "\\x1b[", "\\033["}) {
        if (text.starts_with(form)) return skip_control_sequence(text, form.size() - 1);
    }
    return 0;
}

// Markdown's backslash before punctuation. In a word that already has one it is part of a Windows path or of JSON,
// unless the text has shown that its underscores are escaped.
bool is_markdown_escape(std::string_view text, std::string_view written, bool& escapes_underscores) {
    constexpr std::size_t longest_word = 64;
    if (text.size() < 2 || !contains("_*[]()<>`#+-.!|{}~=", text.substr(1, 1))) return false;
    if (escapes_underscores && text[1] == '_') return true;
    const std::string_view recent = tail(written, longest_word);
    const auto* last = static_cast<const char*>(memrchr(recent.data(), '\\', recent.size()));
    const std::string_view since = last != nullptr ? std::string_view(last, recent.data() + recent.size()) : " ";
    if ((!contains(since, " ") && !contains(since, "\n")) || (recent.ends_with(':') && text[1] == '_')) return false;
    escapes_underscores = escapes_underscores || text[1] == '_';
    return true;
}

std::size_t read_entity(std::string_view text, std::string& out) {
    constexpr std::array<std::pair<std::string_view, char>, 7> named{
        {{"lt", '<'}, {"gt", '>'}, {"amp", '&'}, {"quot", '"'}, {"apos", '\''}, {"nbsp", ' '}, {"grave", '`'}}};
    const std::size_t start = text.starts_with("&amp;") ? 5 : 1;  // text is often escaped twice
    const std::size_t end = text.substr(0, start + 9).find(';', start);
    const std::string_view name = end != std::string_view::npos ? text.substr(start, end - start) : "";
    for (const auto& [known, letter] : named) {
        if (name != known) continue;
        out += letter;
        return end + 1;
    }
    if (name.starts_with('#')) {
        const bool is_hexadecimal = name.starts_with("#x") || name.starts_with("#X");
        std::uint32_t code = 0;
        const char* last = name.data() + name.size();
        const auto read = std::from_chars(name.data() + (is_hexadecimal ? 2 : 1), last, code, is_hexadecimal ? 16 : 10);
        if (read.ptr == last && code != 0) {
            append_letter(out, code == 0xa0 ? ' ' : code);
            return end + 1;
        }
    }
    out += '&';
    return start;
}

std::size_t read_sequence(std::string_view text, std::string_view written, bool& escapes_underscores,
                          std::string& out) {
    switch (text.front()) {
        case '\x1b':
            if (!text.starts_with(soft_break)) return skip_escape(text);
            out += '\0';
            return soft_break.size();
        case '\\': return is_markdown_escape(text, written, escapes_underscores) ? 1 : skip_spelled_escape(text);
        case '&': return read_entity(text, out);
        case '\0': return std::min(text.find_first_not_of('\0'), text.size());
        default:
            if (!text.starts_with("\xc2\xa0")) return 0;
            out += ' ';
            return 2;
    }
}

// Filters what starts before `stop`, and returns how far that took it. A block must follow `stop`.
std::size_t filter(std::string_view text, std::size_t stop, bool& escapes_underscores, std::string& out) {
    const std::size_t start = out.size();
    out.resize(start + stop + sizeof(Block));  // nothing stands for more than itself
    char* to = &out[start];
    std::string meant;
    std::size_t at = 0;
    while (at < stop) {
        const std::size_t plain = std::min(copy_plain(&text[at], to), stop - at);
        at += plain;
        to += plain;
        if (plain == sizeof(Block) || at == stop) continue;
        const std::size_t size = read_sequence({&text[at], std::min(text.size() - at, longest_sequence)},
                                               {out.data(), to}, escapes_underscores, meant);
        at += std::max<std::size_t>(size, 1);
        to += size == 0 ? 1 : 0;
        if (meant.empty()) continue;
        to = std::ranges::copy(meant, to).out;
        meant.clear();
    }
    out.resize(static_cast<std::size_t>(to - out.data()));
    return at;
}

}  // namespace

std::size_t count_breaks(std::string_view text) {
    constexpr std::size_t most_blocks = 255;  // as many as a byte can count
    std::size_t count = 0;
    while (text.size() >= sizeof(Block)) {
        Block sums{};
        const std::size_t blocks = std::min(text.size() / sizeof(Block), most_blocks);
        for (std::size_t block = 0; block < blocks; ++block) {
            Block bytes;
            std::memcpy(&bytes, &text[block * sizeof bytes], sizeof bytes);
            sums -= __builtin_convertvector((bytes == '\n') | (bytes == 0), Block);
        }
        for (std::size_t lane = 0; lane < sizeof sums; ++lane) count += sums[lane];
        text.remove_prefix(blocks * sizeof(Block));
    }
    for (const char byte : text) count += byte == '\n' || byte == 0 ? 1U : 0U;
    return count;
}

void MarkupFilter::add(std::string_view bytes, std::string& out) {
    // Only the seam between two pieces is copied.
    const std::string_view seam = bytes.substr(0, 2 * longest_sequence);
    const std::size_t earlier = waiting_.size();
    waiting_ += seam;
    if (seam.size() == bytes.size()) {
        if (waiting_.size() > 2 * longest_sequence)
            waiting_.erase(0, filter(waiting_, waiting_.size() - longest_sequence, escapes_underscores_, out));
        return;
    }
    bytes.remove_prefix(filter(waiting_, earlier, escapes_underscores_, out) - earlier);
    waiting_ = bytes.substr(filter(bytes, bytes.size() - longest_sequence, escapes_underscores_, out));
}

void MarkupFilter::finish(std::string& out) {
    const std::size_t size = waiting_.size();
    filter(waiting_.append(sizeof(Block), '\0'), size, escapes_underscores_, out);
    waiting_.clear();
}

}  // namespace cudiag
