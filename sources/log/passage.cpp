#include "sources/log/passage.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <charconv>

#include "support/secrets/secrets.hpp"
#include "support/text/letters.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

// These stand around the phrase while the text is rewritten.
constexpr char begin_mark = '\1';
constexpr char end_mark = '\2';
constexpr std::size_t longest_quote = 240;
constexpr std::size_t longest_lead = 150;

void append_unmarked(std::string& out, std::string_view text) {
    for (const char byte : text) out += byte == begin_mark || byte == end_mark ? ' ' : byte;
}

bool is_json(std::string_view line) {
    const std::string_view text = trim(line);
    return text.starts_with("{\"") || (text.starts_with('"') && (text.ends_with("\",") || text.ends_with('"'))) ||
           contains_any(text, {"\\n\"", "\\\", line "});
}

// Appends what the escape at the start of `text` stands for, and returns its length.
std::size_t unescape(std::string_view text, std::string& out) {
    std::uint32_t code = 0;
    if (text.size() >= 6 && text[1] == 'u' &&
        std::from_chars(&text[2], text.data() + 6, code, 16).ptr == text.data() + 6) {
        append_letter(out, code < ' ' && code != '\n' ? ' ' : code);
        return 6;
    }
    const std::size_t known = text.size() > 1 ? std::string_view("nrt\"\\/").find(text[1]) : std::string_view::npos;
    out += known != std::string_view::npos ? std::string_view("\n\n \"\\/")[known] : '\\';
    return known != std::string_view::npos ? 2 : 1;
}

// A container's record or a notebook's line may be cut anywhere, so it is not parsed: whatever lies between two quotes
// and reads as prose is kept, which leaves out keys, times and punctuation.
void append_json_strings(std::string& out, std::string_view line) {
    std::string piece;
    const auto finish_piece = [&] {
        const bool is_prose = contains(trim(piece), " ") && std::ranges::any_of(piece, [](char byte) {
                                  return std::isalpha(static_cast<unsigned char>(byte)) != 0;
                              });
        if (is_prose || piece.ends_with('\n') || piece.find_first_of("\1\2") != std::string::npos) out += piece + "\n";
        piece.clear();
    };
    while (!line.empty()) {
        std::size_t size = 1;
        if (line.front() == '"') {
            finish_piece();
        } else if (line.front() == '\\') {
            size = unescape(line, piece);
        } else {
            piece += line.front();
        }
        line.remove_prefix(size);
    }
    finish_piece();
}

// A mail program breaks a line where the next word would not fit.
bool was_wrapped(std::string_view line, std::string_view next) {
    constexpr std::size_t narrowest = 68;
    constexpr std::size_t widest = 84;
    if (!line.starts_with('>') || !next.starts_with('>')) return false;
    next.remove_prefix(std::min(next.find_first_not_of("> "), next.size()));
    const std::size_t word = std::min(next.find_first_of(" \r\n"), next.size());
    const bool is_one_word = line.find(' ', line.find_first_not_of("> ")) == std::string_view::npos;
    return word > 0 && line.size() + word > narrowest && (line.size() <= widest || is_one_word);
}

std::string unwrapped(std::string_view text) {
    std::string out;
    for (bool continues = false; !text.empty();) {
        const std::string_view whole = text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
        const std::string_view line = whole.substr(continues ? whole.find_first_not_of("> ") : 0);
        text.remove_prefix(whole.size());
        continues = was_wrapped(whole, text);
        if (is_json(line)) {
            append_json_strings(out, trim(line));
        } else if (continues) {
            out.append(trim(line)).append(" ");
        } else {
            out += line;
        }
    }
    return out;
}

char32_t plain_letter(char32_t letter) {
    if (letter == '\r' || letter == '\n') return '\n';
    if (letter == U'“' || letter == U'”') return '"';  // a forum's typography
    if (letter == U'‘' || letter == U'’') return '\'';
    if (letter == begin_mark || letter == end_mark) return letter;
    return is_control(letter) || letter == U'\u00a0' || letter == U'\ufeff' ? ' ' : letter;
}

std::string tidied(std::string_view text) {
    std::string out;
    out.reserve(text.size());
    while (!text.empty()) {
        const auto as_latin1 = static_cast<unsigned char>(text.front());
        const char32_t letter = plain_letter(take_letter(text).value_or(as_latin1));
        const bool starts_line = out.empty() || out.back() == '\n';
        if (starts_line && (letter == ' ' || letter == '\n' || letter == '>')) continue;
        if (!starts_line && out.back() == ' ' && (letter == ' ' || letter == '\n')) out.pop_back();
        append_letter(out, letter);
    }
    // Colours whose escape character was lost or spelled out on the way.
    static const RE2 colour(R"((?:\^\[|#033|␛|�)?\[(?:\d{1,3};)*\d{1,3}m)");
    RE2::GlobalReplace(&out, colour, "");
    return out;
}

}  // namespace

Passage::Passage(std::string_view text, std::size_t begin, std::size_t end, std::size_t reach_back,
                 std::size_t reach_on) {
    const std::string_view phrase = trim(text.substr(begin, end - begin));
    begin = static_cast<std::size_t>(phrase.data() - text.data());
    end = begin + phrase.size();
    const std::size_t first = letter_start(text, begin - std::min(begin, reach_back));
    const std::size_t last = std::max(end, letter_start(text, std::min(text.size(), end + reach_on)));
    std::string marked;
    append_unmarked(marked, text.substr(first, begin - first));
    marked += begin_mark;
    for (const char byte : phrase) marked += byte == '\n' || byte == '\r' || byte == '>' ? ' ' : byte;
    marked += end_mark;
    append_unmarked(marked, text.substr(end, last - end));

    text_ = tidied(unwrapped(marked));
    begin_ = std::min(text_.find(begin_mark), text_.size());
    text_.erase(begin_, 1);
    end_ = std::min(text_.find(end_mark, begin_), text_.size());
    text_.erase(end_, 1);
}

std::string_view Passage::line(std::size_t reach) const {
    const std::size_t first = begin_ - std::min(line_before().size(), reach);
    const std::size_t last = end_ + std::min(std::min(text_.find('\n', end_), text_.size()) - end_, reach);
    return text().substr(first, last - first);
}

std::string Passage::quote() const {
    // A progress bar that the message was glued to is no part of it.
    static const RE2 bar(R"(.*\[[\d:]+<[\d:?]+[^\]]*\])", RE2::Latin1);
    std::string lead(line_before());
    RE2::Replace(&lead, bar, "");
    std::string rest(line().substr(line_before().size()));
    if (lead.size() + rest.size() <= longest_quote) return std::string(trim(lead + rest));

    // Half of a secret would no longer be recognised.
    lead = masked(lead);
    rest = masked(rest);
    const std::size_t room = std::max(longest_lead, longest_quote - std::min(rest.size(), longest_quote));
    if (lead.size() > room) lead = "..." + lead.substr(letter_start(lead, lead.size() - room));
    return lead + cut_to(rest, longest_quote - std::min(lead.size(), longest_lead));
}

}  // namespace cudiag
