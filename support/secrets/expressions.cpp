#include "support/secrets/expressions.hpp"

#include "support/text/pattern.hpp"

namespace cudiag {
namespace {

struct Bracket {
    std::string_view callee;
    bool expects_name = false;
};

Bracket opened_after(std::string_view left, char bracket) {
    static const Pattern last_name(R"((\w+)$)"), subscripted(R"([\w)\]]$)");
    static const Pattern look_up(
        R"((?i)^(?:get|read|load|fetch|find|require|pop|open|input|prompt|path|join|env|config|from_file))"
        R"(|(?:en|de)code$|strip$|split$)");
    left = tail(left, 64);
    if (bracket == '[') return {.expects_name = subscripted.is_in(left)};
    Bracket opened;
    last_name.for_each(left, [&](const Pattern::Groups& match) { opened.callee = match[1]; });
    opened.expects_name = look_up.is_in(opened.callee);
    return opened;
}

// The quotes themselves are escaped where code stands within a string. A line may have been cut before the last.
std::string_view take_literal(std::string_view text, std::size_t& at, std::string_view quote) {
    const std::size_t start = at + quote.size();
    std::size_t end = start;
    while (end < text.size() && !text.substr(end).starts_with(quote) && text[end] != '\n')
        end += text[end] == '\\' ? 2U : 1U;
    at = end + quote.size();
    return text.substr(start, end - start);
}

}  // namespace

std::vector<Literal> literals_in_expression(std::string_view text) {
    constexpr std::size_t longest_expression = 4096;
    static const Pattern quote(R"(^(\\?["']))"), joining(R"(^( *(?:\+|%|\bor\b|\bif\b[^\n]*?\belse\b) *))");
    text = text.substr(0, longest_expression);
    std::vector<Literal> literals;
    std::vector<Bracket> open;
    for (std::size_t at = 0; at < text.size();) {
        const char letter = text[at];
        if (const std::string mark = quote.capture_in(text.substr(at, 2)); !mark.empty()) {
            const std::string_view literal = take_literal(text, at, mark);
            const bool is_key = !open.empty() && at < text.size() && text[at] == ':';
            if (!is_key && (open.empty() || !open.back().expects_name))
                literals.push_back({literal, open.empty() ? "" : open.back().callee});
            continue;
        }
        if (contains("([{", {&letter, 1})) {
            open.push_back(opened_after(text.substr(0, at), letter));
        } else if (open.empty() && contains(" \t\r\n,;)]}", {&letter, 1})) {
            const std::size_t size = joining.capture_in(text.substr(at)).size();
            if (size == 0) break;
            at += size - 1;
        } else if (contains(")]}", {&letter, 1})) {
            open.pop_back();
        } else if (letter == ',' && open.back().callee != "join") {
            open.back().expects_name = false;
        }
        ++at;
    }
    return literals;
}

}  // namespace cudiag
