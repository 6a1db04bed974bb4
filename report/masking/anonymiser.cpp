#include "report/masking/anonymiser.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <ranges>

#include "report/json/parts.hpp"
#include "report/masking/addresses.hpp"
#include "support/text/pattern.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

constexpr std::size_t context_size = 160;

bool is_alphanumeric(char letter) { return std::isalnum(static_cast<unsigned char>(letter)) != 0; }
bool is_in_name(char letter) {
    return is_alphanumeric(letter) || contains("_-.", {&letter, 1}) || static_cast<unsigned char>(letter) >= 0x80;
}

// These name the program's code, which a maintainer must be able to search for.
bool holds_code(std::string_view key) {
    return key == "cause" || key == "kernel" || key == "function" || key == "call" || key == "status" || key == "gpu" ||
           key == "arch";
}

// For a name that is also an ordinary word, only what surrounds it can tell.
bool is_used_as_user(std::string_view left, std::string_view right) {
    static const Pattern labelled(
        R"((?:\b(?i:user(?:name)?|login|entity|owner|account|author)(?:["']? ?[=:] ?| )["']?|~)$)");
    static const Pattern in_path(R"((?:\w/|\\|/[\w-]+[_-])$)");
    static const Pattern installed(
        R"((?:(?:^|[\s:='"(])/(?:usr|lib\w*|opt|proc|sys|dev|etc)|-packages|/include|/csrc)(?:/[^\s:]*)?/[\w-]*$)");
    static const Pattern ends_component(R"(^(?:$|[/\\\s:,'")]))");
    if (right.starts_with('@')) return true;
    if (!ends_component.is_in(right)) return false;
    static const Pattern in_prose(R"((?:^|\s)user $)");
    if (labelled.is_in(left) && !in_prose.is_in(left)) return true;
    static const Pattern in_homes(R"(/(?:home\w*|[Uu]sers?|u)/$)");
    return in_homes.is_in(left) || (in_path.is_in(left) && !installed.is_in(left));
}

bool is_used_as_host(std::string_view left, std::string_view right) {
    static const Pattern labelled(
        R"((?:\b(?i:on|hosts?|hostname|nodes?|addr|endpoint|srun: error)(?: ?[=:] ?| )|(?:exclude|nodelist)=(?:\S*,)?|[@]|://|host-\d+(?:,| and|, and) ?)["']?$)");
    static const Pattern ends(R"(^(?:$|[\s:,;'")\]/+]|\.(?:\s|$)))"), has_numbers(R"(^:\d+(?::\d|\]|$))");
    return (labelled.is_in(left) && ends.is_in(right)) || has_numbers.is_in(right);
}

// A whole value, a whole argument, or an entry of a list in a table.
bool stands_alone(std::string_view key, std::string_view left, std::string_view right) {
    if (left.empty() && right.empty()) return key != "source";
    if (key == "command")
        return !left.ends_with(" -m ") && contains(" =,", tail(left, 1)) && contains(" ,:", right.substr(0, 1));
    return key == "rows" && (left.empty() || left.ends_with(", ")) && (right.empty() || right[0] == ',');
}

class Anonymiser {
public:
    explicit Anonymiser(PrivateNames names) : names_(std::move(names)) {
        for (const std::string& user : names_.users) longest_name_ = std::max(longest_name_, user.size());
        for (const auto& [host, number] : names_.hosts) {
            longest_name_ = std::max(longest_name_, host.size());
            for (std::size_t at = 1; at < host.size(); ++at) {
                if (std::isdigit(static_cast<unsigned char>(host[at])) != 0) host_stems_.insert(host.substr(0, at));
            }
        }
    }

    // `key` is the member of a report that holds the text.
    std::string operator()(std::string_view key, std::string_view given) const {
        if (holds_code(key)) return std::string(given);
        // First, or a known domain would be replaced and the name before it left.
        const std::string without_mail = without_mail_addresses(given);
        const std::string_view text = without_mail;
        std::string shown;
        for (std::size_t at = 0; at < text.size();) {
            const std::string_view rest = text.substr(at);
            const bool starts_word = at == 0 || !is_alphanumeric(text[at - 1]);
            Replacement found;
            if (rest[0] == '/') {
                const bool follows_flag = at >= 2 && text[at - 2] == '-';  // -I/home/...
                if (starts_word || follows_flag) found = home_at(rest);
            } else if (starts_word && is_in_name(rest[0])) {
                if (at == 0 || !is_in_name(text[at - 1])) found = neighbour_at(rest);
                if (found.size == 0) found = host_range_at(rest);
                if (found.size == 0) found = name_at(key, shown, rest);
            }
            shown += found.size > 0 ? found.text : std::string(1, rest[0]);
            at += std::max<std::size_t>(found.size, 1);
        }
        return without_network_addresses(key, shown, names_.versions);
    }

private:
    struct Replacement {
        std::size_t size = 0;
        std::string text;
    };

    Replacement home_at(std::string_view rest) const {
        for (const std::string& home : std::views::reverse(names_.homes)) {  // a longer one first
            if (!rest.starts_with(home)) continue;
            const std::string_view right = rest.substr(home.size());
            if (right.empty() || !is_in_name(right[0]) || right == "." || right.starts_with(". "))
                return {home.size(), "~"};
        }
        return {};
    }

    // Slurm's node[01-04,07].
    Replacement host_range_at(std::string_view rest) const {
        static const Pattern range(R"(^([A-Za-z][\w-]*)(?:\[\d+[,-][\d,-]*\][\w-]*)+)");
        Replacement found;
        if (!contains(rest.substr(0, longest_name_ + 1), "[")) return found;
        range.for_each(rest, [&](const Pattern::Groups& match) {
            if (host_stems_.contains(match[1])) found = {match[0].size(), "HOSTS"};
        });
        return found;
    }

    // Another host of a known domain, or that domain alone.
    Replacement neighbour_at(std::string_view rest) const {
        std::string_view name(rest.begin(), std::ranges::find_if_not(rest, is_in_name));
        name = name.substr(0, name.find_last_not_of('.') + 1);
        if (names_.hosts.contains(name)) return {};
        const bool is_known = names_.domains.contains(name) || names_.domains.contains(name.substr(name.find('.') + 1));
        return is_known ? Replacement{name.size(), "HOST"} : Replacement{};
    }

    Replacement name_at(std::string_view key, std::string_view done, std::string_view rest) const {
        const std::string_view left = tail(done, context_size);
        for (std::size_t size = std::min(longest_name_, rest.size()); size > 0; --size) {
            if (size < rest.size() && is_alphanumeric(rest[size])) continue;
            const std::string_view name = rest.substr(0, size), right = rest.substr(size, 2);
            const auto host = names_.hosts.find(name);
            const bool is_host = host != names_.hosts.end(), is_user = names_.users.contains(name);
            if (!is_host && !is_user) continue;
            const bool is_number = parse_integer(name).has_value();
            const bool is_word = names_.is_ordinary_word(name) || names_.words_of_code.contains(name);
            const bool is_certain = !is_word || key == "host" || (!is_number && stands_alone(key, left, right));
            if (is_host && (is_certain || (!is_number && is_used_as_host(left, rest.substr(size, 16)))))
                return {size, fmt::format("host-{}", host->second)};
            if (is_user && (is_certain || is_used_as_user(left, right))) return {size, "USER"};
        }
        return {};
    }

    PrivateNames names_;
    Names host_stems_;  // "node" for node01
    std::size_t longest_name_ = 0;
};

}  // namespace

void anonymise(Report& report, PrivateNames names) {
    const Anonymiser anonymised(std::move(names));
    for_each_string(report, [&](std::string_view key, std::string& text) { text = anonymised(key, text); });
}

}  // namespace cudiag
