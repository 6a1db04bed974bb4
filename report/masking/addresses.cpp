#include "report/masking/addresses.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <array>

#include "support/text/pattern.hpp"

namespace cudiag {
namespace {

// A match, and the part of its line on either side.
struct Candidate {
    std::string_view left, text, right;
};

// `extent` says how much of a candidate is an address, if any of it is.
std::string replaced(std::string_view text, const Pattern& pattern, std::string_view replacement, const auto& extent) {
    constexpr std::size_t context_size = 160;
    std::string shown;
    std::string_view rest = text;
    pattern.for_each(text, [&](const Pattern::Groups& match) {
        const std::string_view left = tail(before(text, match[0]), context_size);
        const std::size_t size = extent(
            Candidate{left.substr(left.rfind('\n') + 1), match[0], after(text, match[0]).substr(0, context_size)});
        if (size == 0) return;
        shown.append(before(rest, match[0])).append(replacement);
        rest = after(rest, match[0].substr(0, size));
    });
    return shown.append(rest);
}

bool is_called_a_version(const Candidate& quad) {
    static const Pattern labelled(
        R"((?i)(?:[=<>~!]=|(?:cublas|cudnn|cuda|cu(?:fft|rand|solver|sparse|tensor|pti|file)|nvidia|nvjpeg|libnpp)"
        R"(|tensorrt|opencv|version|release|\bver\b|\bbuild\b|\bdriver\b)[\w.-]*)"
        R"((?:[\s:=,()\['"|]+(?:is|was|of|from|to|and|or|but|not|found|got|has|needs|loaded|\d[\d.]*))*)[\s:=,(\['"|]*$)");
    static const Pattern in_code(R"( [=!]= *['"]$)"), has_suffix(R"(^(?:\+\w|\.(?:dist-info|post|dev)|-(?:py|cp)\d))");
    return (labelled.is_in(quad.left) && !in_code.is_in(quad.left)) || has_suffix.is_in(quad.right);
}

bool is_called_an_address(const Candidate& quad) {
    static const Pattern labelled(
        R"((?i)(?:(?:\b|_)(?:ip|addr|address|hosts?|peer|server|master|endpoint|ssh|ping|connect\w* to)["']?[ =:]+)"
        R"(|\b[a-z]+\d:|://|@)["']?$)");
    static const Pattern has_port(R"(^[:<]\d)");
    return labelled.is_in(quad.left) || has_port.is_in(quad.right);
}

// Versions have four numbers too. Where nothing says which this is, only one like those of CUDA's libraries stays.
bool is_ipv4(const Candidate& quad, bool is_listed_version) {
    static const Pattern local(R"(^(?:127\.|0\.))"), large(R"(^(?:\d{3}|[3-9]\d)\.)"), in_name(R"((?:\w\.|[a-z]-)$)");
    static const Pattern like_a_library(R"(^(?:9|1[1-3])\.1?\d\.1?\d\.)");
    in_addr ignored{};
    if (inet_pton(AF_INET, std::string(quad.text).c_str(), &ignored) != 1 || local.is_in(quad.text)) return false;
    if (large.is_in(quad.text) || is_called_an_address(quad)) return true;
    if (is_listed_version || is_called_a_version(quad)) return false;
    return !like_a_library.is_in(quad.text) && (quad.text.starts_with("10.") || !in_name.is_in(quad.left));
}

// `cafe::add` and `x[2000::2]` are well-formed too.
std::size_t ipv6_extent(const Candidate& candidate) {
    static const Pattern assigned(R"((?i)^(?:[23][0-9a-f]{3}|f[cde][0-9a-f]\d|f[cd]\d[a-f]|::ffff):)");
    static const Pattern many_groups(R"((?:\w+:+){3}\w)"), digit(R"(\d)"), slice(R"(\d+::\d*)"), word(R"(^\w)");
    if (word.is_in(candidate.right) && candidate.text.back() != ':') return 0;
    // A port or a colon may follow.
    for (const std::string_view text : {candidate.text, candidate.text.substr(0, candidate.text.rfind(':'))}) {
        in6_addr ignored{};
        if (inet_pton(AF_INET6, std::string(text).c_str(), &ignored) != 1) continue;
        const bool is_address = assigned.is_in(text) || (many_groups.is_in(text) && digit.is_in(text));
        return is_address && !slice.is_all_of(text) ? text.size() : 0;
    }
    return 0;
}

bool is_in_string_or_comment(std::string_view left) {
    return std::ranges::count(left, '"') % 2 != 0 || std::ranges::count(left, '\'') % 2 != 0 ||
           contains_any(left, {"#", "//", "/*"});
}

bool is_mail(const Candidate& mail) {
    static const Pattern goes_on(R"(^(?:[\w(\[]|\.\d))"), usual(R"((?i)\.(?:com|org|edu|gov)(?:\.[a-z]{2})?$)");
    static const Pattern product(
        R"(@(?:self|torch|np|jnp)\.|\.(?:m[TH]|weights?|bias|data|grad|real|imag|values?|matrix|mat|tensor)$)");
    static const Pattern in_statement(R"((?:\w = |\breturn |\w\())");
    static const Pattern file(R"(\.(?:cu|cpp|bin|pth|ckpt|safetensors|onnx|np[yz]|jsonl?|ya?ml|txt|log|csv|png|jpg)$)");
    // These endings are countries' too.
    static const Pattern file_or_country(
        R"((?i)(?:model|ckpt|checkpoint|best|last|final|epoch|step|train|run|main|@lib|\d)[^.]*\.(?:so|py|cc|sh|pt|md)$)"
        R"(|^(?:model|ckpt|checkpoint|train|run)[^.]*@[^.]*\.(?:so|py|cc|sh|pt|md)$)");
    if (goes_on.is_in(mail.right)) return false;
    if (usual.is_in(mail.text)) return true;
    if (product.is_in(mail.text) || file.is_in(mail.text) || file_or_country.is_in(mail.text)) return false;
    return !in_statement.is_in(mail.left) || is_in_string_or_comment(mail.left) || mail.left.ends_with("mail = ");
}

}  // namespace

std::string without_network_addresses(std::string_view key, std::string_view text, const Names& known_versions) {
    static const Pattern dotted(R"(\d+(?:\.\d+){3,})"), glued(R"([A-Za-z]$)");
    static const Pattern with_colons(R"((?i)(?:::ffff|\b[0-9a-f]{1,4})(?::[0-9a-f]{0,5}){2,8})");
    const std::string shown = replaced(text, dotted, "ADDRESS", [&](const Candidate& quad) {
        const bool is_listed = known_versions.contains(quad.text) || (key == "rows" && quad.left.empty());
        return !glued.is_in(quad.left) && is_ipv4(quad, is_listed) ? quad.text.size() : 0;
    });
    return replaced(shown, with_colons, "ADDRESS", ipv6_extent);
}

std::string without_mail_addresses(std::string_view text) {
    static const Pattern mail(
        R"((?:[\w\x80-\xff]'|[\w.+%\x80-\xff-])*[\w\x80-\xff]@(?:[A-Za-z0-9\x80-\xff-]+\.)+(?:xn--[\w-]+|[A-Za-z\x80-\xff]{2,}))");
    return replaced(text, mail, "USER@HOST", [](const Candidate& one) { return is_mail(one) ? one.text.size() : 0; });
}

}  // namespace cudiag
