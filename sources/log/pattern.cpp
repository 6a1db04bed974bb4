#include "sources/log/pattern.hpp"

#include <algorithm>
#include <stdexcept>
#include <vector>

namespace cudiag {
namespace {

constexpr std::int64_t most_memory = 256 << 10;  // each; a few hundred patterns may be in use
constexpr std::size_t reach_back = 500;

std::string with_wrapping(std::string_view source) {
    std::string out = "(?m)";
    bool in_class = false;
    for (std::size_t at = 0; at < source.size(); ++at) {
        const char letter = source[at];
        in_class = letter == '[' || (in_class && letter != ']');
        out += letter == ' ' && !in_class ? std::string("\\s") : std::string(1, letter);
        if (letter == '\\' && at + 1 < source.size()) out += source[++at];
    }
    return out;
}

std::string without_number(const std::string& name) {
    const bool is_numbered = name.size() > 2 && name[name.size() - 2] == '_' && std::isdigit(name.back()) != 0;
    return is_numbered ? name.substr(0, name.size() - 2) : name;
}

}  // namespace

const RE2& LogPattern::compiled() const {
    if (compiled_) return *compiled_;
    RE2::Options options(RE2::Latin1);
    options.set_max_mem(most_memory);
    options.set_log_errors(false);
    compiled_ = std::make_unique<RE2>(with_wrapping(source_), options);
    if (!compiled_->ok()) throw std::logic_error("a bad pattern: " + compiled_->error());
    return *compiled_;
}

bool LogPattern::find(std::string_view text, std::size_t from, std::string_view& match, Captures* captures) const {
    const RE2& regex = compiled();
    const int count =
        1 + (captures != nullptr && !regex.NamedCapturingGroups().empty() ? regex.NumberOfCapturingGroups() : 0);
    std::vector<re2::StringPiece> groups(static_cast<std::size_t>(count));
    if (from > text.size() ||
        !regex.Match({text.data(), text.size()}, from, text.size(), RE2::UNANCHORED, groups.data(), count))
        return false;
    match = {groups[0].data(), groups[0].size()};
    if (captures == nullptr) return true;
    for (const auto& [name, index] : regex.NamedCapturingGroups()) {
        const re2::StringPiece& group = groups[static_cast<std::size_t>(index)];
        if (group.empty()) continue;
        std::string& value = (*captures)[without_number(name)] = std::string(group.data(), group.size());
        std::ranges::replace(value, '\n', ' ');
    }
    return true;
}

bool LogPattern::is_in(std::string_view text, Captures* captures) const {
    std::string_view match;
    return find(text, 0, match, captures);
}

bool LogPattern::covers(const Passage& passage, Captures* captures) const {
    const std::string_view text = passage.text();
    std::string_view match;
    for (std::size_t from = passage.begin() - std::min(passage.begin(), reach_back);
         find(text, from, match, nullptr);) {
        const auto begin = static_cast<std::size_t>(match.data() - text.data());
        if (begin >= passage.end()) break;
        if (begin + match.size() > passage.begin()) return captures == nullptr || find(text, begin, match, captures);
        from = begin + std::max<std::size_t>(match.size(), 1);
    }
    return false;
}

bool LogPattern::consume(std::string_view& text, Captures& captures) const {
    std::string_view match;
    captures.clear();
    if (!find(text, 0, match, &captures) || match.empty()) return false;
    text.remove_prefix(static_cast<std::size_t>(match.data() - text.data()) + match.size());
    return true;
}

}  // namespace cudiag
