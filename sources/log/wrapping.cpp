#include "sources/log/wrapping.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "sources/log/markup.hpp"
#include "support/text/pattern.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

constexpr std::size_t narrowest = 70, widest = 250, usual_width = 80;
constexpr std::size_t convincing_breaks = 4;  // at a width that is not a usual one
constexpr std::size_t longest_held = 64 << 10;

// What a terminal shows last: a carriage return starts the line anew.
std::string_view shown(std::string_view line) {
    if (line.ends_with('\r')) line.remove_suffix(1);
    return contains(line, "\r") ? line.substr(line.rfind('\r') + 1) : line;
}

std::size_t letters_in(std::string_view text) {
    return static_cast<std::size_t>(std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; }));
}

std::string_view first_word(std::string_view line) { return line.substr(0, line.find_first_of(" \r")); }
std::string_view last_word(std::string_view line) { return line.substr(line.rfind(' ') + 1); }

// Lines of one log tend to begin alike, with a time or a rank.
std::string opening_of(std::string_view line) {
    constexpr std::size_t compared = 5;
    std::string opening(line.substr(0, compared));
    std::ranges::replace_if(opening, [](unsigned char byte) { return std::isdigit(byte) != 0; }, '0');
    return opening;
}

bool may_continue(std::string_view first, std::string_view next, const std::set<std::string>& openings) {
    static const Pattern own_line(R"(\A(?:Traceback \(| +File "|[A-Za-z][\w.]{2,}(?:Error|Exception): |\r?\z)"
                                  R"(|\[rank\d|\[\d+,\d+\]<|\(\w+ pid=|\d{4}-\d\d-\d\d|(?:ERROR|WARNING|INFO)\b))");
    if (first.starts_with('>') && next.starts_with('>')) return false;  // quoted mail is a Passage's business
    const std::string opening = opening_of(next);
    return opening != opening_of(first) && !openings.contains(opening) && !own_line.is_in(next);
}

// How lines begin that cannot be the rest of another: those after one that ends far from the edge.
std::set<std::string> openings_in(const std::vector<std::string>& lines) {
    std::size_t edge = 0;
    for (const std::string& line : lines) edge = std::max(edge, letters_in(shown(line)));
    std::set<std::string> openings;
    for (std::size_t at = 1; at < lines.size(); ++at) {
        const bool has_room =
            shown(lines[at - 1]).size() + first_word(lines[at]).size() + 1 < std::min(edge, narrowest);
        if (has_room && lines[at].size() > opening_of(lines[at]).size() && !lines[at].starts_with(' '))
            openings.insert(opening_of(lines[at]));
    }
    return openings;
}

bool has_no_room(std::string_view line, std::string_view next, std::size_t width) {
    return !next.starts_with(' ') && line.size() + 1 + first_word(next).size() > width && letters_in(line) <= width;
}

// Before a long word, any line would have no room.
bool looks_broken_at_word(std::string_view line, std::string_view next, std::size_t width) {
    constexpr std::size_t longest_word = 24;
    if (line.ends_with(' ')) return has_no_room(line, next, width);  // as `fold -s` leaves it
    static const Pattern leading_word("an?|and|at|by|for|from|in|is|of|on|or|the|to|with");
    return has_no_room(line, next, width) && first_word(next).size() <= longest_word && !trim(line).ends_with('.') &&
           (std::isupper(static_cast<unsigned char>(next.front())) == 0 || leading_word.is_all_of(last_word(line)));
}

// A program may print one line again and again, with other numbers in it, so each shape counts once.
struct Survey {
    struct Pair {
        std::string line, next;
    };

    explicit Survey(std::string_view text) {
        const std::vector<std::string> lines = split(text, '\n');
        openings = openings_in(lines);
        std::set<std::string> shapes;
        for (std::size_t at = 0; at < lines.size(); ++at) {
            const std::string_view line = shown(lines[at]);
            std::string shape(line);
            std::erase_if(shape, [](unsigned char byte) { return std::isdigit(byte) != 0; });
            if (!shapes.insert(shape).second) continue;
            widths.insert(letters_in(line));
            if (at + 1 < lines.size() && may_continue(lines[at], lines[at + 1], openings))
                pairs.push_back({std::string(line), lines[at + 1]});
        }
    }

    // The commonest width of the lines that may go on, in letters or in bytes, and their number.
    std::pair<std::size_t, std::size_t> commonest_cut() const {
        std::map<std::size_t, std::size_t> cuts{{0, 0}};
        for (const auto& [line, next] : pairs) {
            for (const std::size_t width : std::set{letters_in(line), line.size()})
                cuts[width] += width >= std::max(narrowest, *widths.rbegin() * 3 / 4) || width == usual_width ? 1U : 0U;
        }
        return *std::ranges::max_element(cuts, {}, [](const auto& cut) { return cut.second; });
    }

    std::size_t broken_at_words(std::size_t width, bool short_of_it) const {
        return static_cast<std::size_t>(std::ranges::count_if(pairs, [&](const Pair& one) {
            return looks_broken_at_word(one.line, one.next, width) && (!short_of_it || one.line.size() < width);
        }));
    }

    std::set<std::string> openings;
    std::multiset<std::size_t> widths;
    std::vector<Pair> pairs;
};

}  // namespace

std::optional<WrapFilter> WrapFilter::for_file(std::string_view start, const MessageRules& rules) {
    const Survey survey(start);
    // A wrapped line has a shorter end, which a table of equal rows has not.
    const auto ends =
        static_cast<std::size_t>(std::distance(survey.widths.begin(), survey.widths.lower_bound(narrowest)));
    if (survey.pairs.empty() || ends < survey.widths.size() / 20) return std::nullopt;
    WrapFilter filter;
    filter.openings_ = survey.openings;
    const auto [width, count] = survey.commonest_cut();
    const auto longer = static_cast<std::size_t>(std::distance(survey.widths.upper_bound(width), survey.widths.end()));
    if (width <= widest && count >= (width == usual_width ? 1 : convincing_breaks) && count > 8 * longer &&
        count > 2 * survey.broken_at_words(width, true)) {
        filter.width_ = width;
        for (const MessageRule& rule : rules.messages) {
            if (count < convincing_breaks) filter.phrases_ += " " + lowered(join(rule.phrases, " \n ")) + " \n";
        }
        return filter;
    }
    filter.width_ = *survey.widths.rbegin();
    filter.keeps_words_ = true;
    const std::size_t needed = filter.width_ <= usual_width ? 1 : convincing_breaks;
    const bool is_wrapped = filter.width_ >= narrowest && filter.width_ <= widest &&
                            survey.broken_at_words(filter.width_, false) >= std::max(needed, survey.widths.size() / 20);
    return is_wrapped ? std::optional(filter) : std::nullopt;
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
    if (!(keeps_words_ ? has_no_room(line, next, width_) : is_full) || !may_continue(first_, next, openings_))
        return Break::real;
    if (letters_in(next.substr(0, next.find('\r'))) > width_) return Break::real;
    const bool ends_in_operator = last_word(line).find_first_not_of("<>=&|:") == std::string_view::npos;
    if (next.starts_with(' ') || line.ends_with(' ') || (ends_in_operator && !phrases_.empty()))
        return Break::between_words;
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
