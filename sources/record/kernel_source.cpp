#include "sources/record/kernel_source.hpp"

#include <algorithm>

#include "cudiag/signature.hpp"
#include "support/text/pattern.hpp"

namespace cudiag {
namespace {

// Lines keep their numbers.
void blank_comments(std::string& text) {
    static const Pattern comment(R"((?s)//[^\n]*|/\*.*?\*/)");
    comment.for_each(text, [&](const Pattern::Groups& match) {
        const auto begin = text.begin() + std::ssize(before(text, match[0]));
        std::replace_if(begin, begin + std::ssize(match[0]), [](char letter) { return letter != '\n'; }, ' ');
    });
}

// Up to the brace that closes the one before it.
std::string_view body_in(std::string_view rest) {
    int depth = 1;
    const auto ends = [&](char letter) {
        if (letter == '{') ++depth;
        if (letter == '}') --depth;
        return depth == 0;
    };
    return {rest.begin(), std::ranges::find_if(rest, ends)};
}

}  // namespace

KernelSource read_kernel_source(std::string text, const std::string& name, int line) {
    static const Pattern named(R"([\w>*&]\s*[\s*&](\w+)\s*(?:\[[^=]*)?(?:=.*)?$)");
    static const Pattern type(R"(int|long|short|char|float|double|unsigned|bool|const|__restrict(?:__)?)");
    static const Pattern dynamic_shared(R"(extern\s+(?:volatile\s+)?__shared__|__shared__\s+extern)");
    blank_comments(text);
    std::string_view list, rest;
    Pattern(R"(\b)" + RE2::QuoteMeta(name) + R"(\s*(\([^(){};]*\))\s*\{)")
        .for_each(text, [&](const Pattern::Groups& match) {
            if (std::ranges::count(before(text, match[0]), '\n') >= line) return;
            list = match[1];
            rest = after(text, match[0]);
        });
    KernelSource source{.declares_dynamic_shared = dynamic_shared.is_in(body_in(rest))};
    const TrailingList parameters(list);
    for (const std::string_view declaration : parameters.items()) {
        const std::string last = named.capture_in(trim(declaration));
        source.parameters.push_back(type.is_all_of(last) ? "" : last);
    }
    return source;
}

}  // namespace cudiag
