#include "sources/log/wrapping.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "sources/log/markup.hpp"
#include "support/text/pattern.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

constexpr std::size_t narrowest = 60, widest = 250, usual_width = 80;
constexpr std::size_t convincing_breaks = 4;  // at a width that is not a usual one
constexpr std::size_t longest_held = 64 << 10;

// What a terminal shows last: a carriage return starts the line anew.
std::string_view shown(std::string_view line) {
    if (line.ends_with('\r')) line.remove_suffix(1);
    return line.substr(line.rfind('\r') + 1);
}

std::size_t letters_in(std::string_view text) {
    return static_cast<std::size_t>(std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; }));
}

std::string_view first_word(std::string_view line) { return line.substr(0, line.find_first_of(" \r")); }
std::string_view last_word(std::string_view line) { return line.substr(line.rfind(' ') + 1); }

// Lines of one log tend to begin alike, with a time or a rank.
bool may_continue(std::string_view first, std::string_view next) {
    static const Pattern opening(R"(\A(?:Traceback \(| +File "|[A-Za-z][\w.]{2,}(?:Error|Exception): |\r?\z))");
    constexpr std::size_t compared = 5;
    const auto is_alike = [](unsigned char one, unsigned char other) {
        return one == other || (std::isdigit(one) != 0 && std::isdigit(other) != 0);
    };
    if (first.starts_with('>') && next.starts_with('>')) return false;  // quoted mail is a Passage's business
    return !std::ranges::equal(first.substr(0, compared), next.substr(0, compared), is_alike) && !opening.is_in(next);
}

bool has_no_room(std::string_view line, std::string_view next, std::size_t width) {
    return !next.starts_with(' ') && line.size() + 1 + first_word(next).size() > width && letters_in(line) <= width;
}

bool ends_within_sentence(std::string_view line, std::string_view next) {
    return !trim(line).ends_with('.') && std::isupper(static_cast<unsigned char>(next.front())) == 0;
}

}  // namespace

std::optional<WrapFilter> WrapFilter::for_file(std::string_view start, const MessageRules& rules) {
    const std::vector<std::string> lines = split(start, '\n');
    std::map<std::size_t, std::size_t> cuts;  // by width
    std::multiset<std::size_t> widths;
    for (std::size_t at = 0; at < lines.size(); ++at) {
        const std::string_view line = shown(lines[at]);
        const std::size_t letters = letters_in(line);
        widths.insert(letters);
        if (line.size() < narrowest || at + 1 == lines.size() || !may_continue(lines[at], lines[at + 1])) continue;
        ++cuts[letters];
        if (letters != line.size()) ++cuts[line.size()];
    }
    if (cuts.empty()) return std::nullopt;

    WrapFilter filter;
    const std::size_t longest = *widths.rbegin();
    std::size_t at_words = 0, short_of_edge = 0;
    for (std::size_t at = 0; longest <= widest && at + 1 < lines.size(); ++at) {
        const std::string_view line = shown(lines[at]), next = lines[at + 1];
        if (!may_continue(lines[at], next) || !has_no_room(line, next, longest)) continue;
        at_words += ends_within_sentence(line, next) ? 1U : 0U;
        short_of_edge += line.size() < longest ? 1U : 0U;
    }
    const auto [width, count] = *std::ranges::max_element(cuts, {}, [](const auto& cut) { return cut.second; });
    const auto longer = static_cast<std::size_t>(std::distance(widths.upper_bound(width), widths.end()));
    const bool is_usual = width == usual_width || width == 100 || width == 120;
    if (width <= widest && count >= (is_usual ? 1 : convincing_breaks) && count > 8 * longer &&
        count > 2 * short_of_edge) {
        filter.width_ = width;
        for (const MessageRule& rule : rules.messages) {
            if (count < convincing_breaks) filter.phrases_ += " " + lowered(join(rule.phrases, " \n ")) + " \n";
        }
        return filter;
    }
    if (longest < narrowest || at_words < (longest <= usual_width ? 1 : std::max(convincing_breaks, lines.size() / 8)))
        return std::nullopt;
    filter.width_ = longest;
    filter.keeps_words_ = true;
    return filter;
}

bool WrapFilter::splits_a_phrase(std::string_view next) const {
    if (phrases_.empty()) return false;
    const std::string_view word = first_word(next);
    const std::string words =
        " " + std::string(last_word(shown(last_))) + " " + std::string(word.substr(0, word.find_first_of(".,:;'\")")));
    return contains(phrases_, lowered(words) + " ");
}

WrapFilter::Break WrapFilter::break_before(std::string_view next) const {
    const std::string_view line = shown(last_);
    const bool is_full = line.size() == width_ || (line.size() > width_ && letters_in(line) == width_);
    if (!(keeps_words_ ? has_no_room(line, next, width_) : is_full) || !may_continue(first_, next)) return Break::real;
    if (line.ends_with(' ') || next.starts_with(' ')) return Break::between_words;
    if (!keeps_words_) return splits_a_phrase(next) ? Break::between_words : Break::within_word;
    const std::string_view word = last_word(line);
    const bool is_cut = (is_full && word.size() + first_word(next).size() > width_) ||
                        (word.size() > 2 && word.ends_with('-') && !word.ends_with("--"));
    return is_cut ? Break::within_word : Break::between_words;
}

void WrapFilter::take_line(std::string_view line, std::string& out) {
    const auto pay_breaks = [&] {
        for (; owed_breaks_ > 0; --owed_breaks_) out += soft_break;
    };
    const Break kind = has_begun_ ? break_before(line) : Break::real;
    if (kind == Break::real) {
        pay_breaks();
        if (has_begun_) out += '\n';
        first_ = line.substr(0, width_);
    } else {
        ++owed_breaks_;
    }
    has_begun_ = true;
    last_ = line;
    if (line.ends_with('\r')) line.remove_suffix(1);
    const std::size_t word = kind == Break::within_word ? first_word(line).size() : 0;
    out += line.substr(0, word);
    if (word < line.size()) pay_breaks();
    out += line.substr(word);
}

void WrapFilter::add(std::string_view bytes, std::string& out) {
    for (std::size_t end = 0; (end = bytes.find('\n')) != std::string_view::npos; bytes.remove_prefix(end + 1)) {
        take_line(partial_.append(bytes.substr(0, end)), out);
        partial_.clear();
    }
    if (partial_.append(bytes).size() <= longest_held) return;
    take_line(partial_, out);
    partial_.clear();
    has_begun_ = false;  // the rest of this line follows with no break
}

void WrapFilter::finish(std::string& out) {
    take_line(partial_, out);
    partial_.clear();
}

}  // namespace cudiag
