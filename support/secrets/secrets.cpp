#include "support/secrets/secrets.hpp"

#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <string_view>

#include "cudiag/secret_names.hpp"
#include "support/secrets/expressions.hpp"
#include "support/text/pattern.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

using Found = std::vector<std::string_view>;

enum Kind : std::uint8_t { lower, upper, digit, other };

Kind kind_of(char letter) {
    const auto byte = static_cast<unsigned char>(letter);
    if (std::isdigit(byte) != 0) return digit;
    if (std::isupper(byte) != 0) return upper;
    return std::islower(byte) != 0 ? lower : other;
}

std::size_t count_of(std::string_view text, Kind kind) {
    return static_cast<std::size_t>(std::ranges::count(text, kind, kind_of));
}

// Random text changes between cases and digits about every other letter, and names far less often.
bool looks_random(std::string_view text) {
    std::size_t changes = 0;
    for (std::size_t at = 1; at < text.size(); ++at) {
        const Kind was = kind_of(text[at - 1]), is = kind_of(text[at]);
        const bool is_capitalised_word = was == upper && is == lower;
        if (was != is && was != other && is != other && !is_capitalised_word) ++changes;
    }
    static const Pattern syllable("[a-z]{3,}");
    std::size_t spelled = 0;
    syllable.for_each(text, [&](const Pattern::Groups& match) { spelled += match[0].size(); });
    return changes * 4 >= text.size() && spelled * 2 <= text.size() && count_of(text, other) * 8 <= text.size();
}

// In `token = tokens[i]` and `--token $TOKEN`, the secret is elsewhere.
bool is_reference(std::string_view value) {
    static const Pattern expression(
        R"((?s)[A-Za-z_][\w.]*[(\[].*|[a-z_]+(\.[A-Za-z_]+)+|[(\[].*|\$[({].*|\$[A-Z_]+|\{[\w.]*\}?|<[\w -]*>?)");
    return expression.is_all_of(value);
}

bool is_secret(Secrecy secrecy, std::string_view value) {
    static const Pattern harmless(R"((?i)|true|false|none|null|yes|no|on|off|\d|\*+)");
    static const Pattern number(R"(-?[\d.]{1,9})");
    if (secrecy == Secrecy::none || harmless.is_all_of(value)) return false;
    if (secrecy == Secrecy::always) return true;
    if (secrecy == Secrecy::token) return value.size() >= 6 && !number.is_all_of(value);
    static const Pattern like_key(R"([A-Za-z0-9]{10,}|[A-Za-z0-9-]{16,})");
    const bool is_mixed = count_of(value, digit) > 0 && count_of(value, lower) + count_of(value, upper) > 0;
    return is_mixed && (like_key.is_all_of(value) || (value.size() >= 16 && looks_random(value)));
}

struct Value {
    std::string_view text;
    bool is_quoted = false;
};

std::string_view unquoted_value(std::string_view rest) {
    static const Pattern next_field(R"([&;,][\w-]+=.*)");
    std::string_view word = rest.substr(0, rest.find_first_of(" \t\r\n\"'`"));
    next_field.for_each(word, [&](const Pattern::Groups& match) { word.remove_suffix(match[0].size()); });
    return word.substr(0, word.find_last_not_of(",;:)]}\\") + 1);
}

// The value that `rest` begins with. A line may have been cut before the closing quote.
Value value_in(std::string_view rest) {
    constexpr std::size_t longest_value = 4096;
    static const Pattern opening(R"(^[bfru]?(\\?["'`])(?:""|'')?)"), scheme("^(?i:bearer|basic|token) +");
    rest = rest.substr(0, longest_value);
    std::string_view quote;
    opening.for_each(rest, [&](const Pattern::Groups& match) {
        quote = match[1];
        rest.remove_prefix(match[0].size());
    });
    scheme.for_each(rest, [&](const Pattern::Groups& match) { rest.remove_prefix(match[0].size()); });
    if (quote.empty()) return {unquoted_value(rest), false};
    std::size_t end = 0;
    while (end < rest.size() && !rest.substr(end).starts_with(quote) && rest[end] != '\n')
        end += rest[end] == '\\' ? 2 : 1;
    return {rest.substr(0, end), true};
}

// The value would be a secret if it belongs to the name; but this may be prose, a list, or code that moves one.
bool is_given_to(std::string_view name, std::string_view separator, const Value& value) {
    const std::string_view text = value.text;
    if (is_reference(text) && (!value.is_quoted || contains("${<", text.substr(0, 1)))) return false;
    if (value.is_quoted && separator == ": " && text.starts_with(')')) return false;  // input("Password: ")
    if (name.starts_with('-')) return value.is_quoted || !text.starts_with('-') || contains(separator, "=");
    const bool is_always = secrecy_of(name) == Secrecy::always;
    if (!contains_any(separator, {"=", ":"})) {
        const bool is_like_password =
            is_always && text.size() >= 6 && count_of(text, digit) > 0 && count_of(text, lower) > 0;
        const bool is_constant = count_of(name, lower) == 0;
        return (value.is_quoted && is_constant) || is_like_password || is_secret(Secrecy::if_random, text);
    }
    static const Pattern identifier("[A-Za-z_]+"), names_another("(?i).*_(token|key|password|secret)");
    if (value.is_quoted || !identifier.is_all_of(text) || looks_random(text)) return true;
    const bool is_code = separator.starts_with(' ') || text == name || names_another.is_all_of(text);
    return !is_code && (is_always || separator == "=");
}

// A user's name and a password, however short, as opposed to one value that may be a mode.
Secrecy secrecy_of_parts(std::string_view name) {
    static const Pattern pair("(?i)(?:auth|creds|^login)$"), switch_name("^-+(?:no|use|with|skip|enable|disable)[_-]");
    return pair.is_in(name) && !switch_name.is_in(name) ? Secrecy::always : secrecy_of(name);
}

// auth=("admin", "pw"), api_key=SecretStr("pw") and password = os.getenv("PASSWORD") or "pw".
void find_in_expression(Secrecy secrecy, std::string_view expression, Found& found) {
    static const Pattern wrapper("(?i)secret|auth|cred|token$|^str(?:ing)?$|^bytes$|env$|^get$|^$");
    for (const Literal& literal : literals_in_expression(expression)) {
        // Any other call may be a tokenizer's.
        const bool is_held = secrecy != Secrecy::token || wrapper.is_in(literal.callee);
        const bool is_placeholder = is_reference(literal.text) && contains("${<", literal.text.substr(0, 1));
        if (!is_placeholder && is_secret(is_held ? secrecy : Secrecy::if_random, literal.text))
            found.push_back(literal.text);
    }
}

// An option may take many values. They end at the next option, and at what is plainly a file, a setting or prose.
bool is_further_value(Secrecy secrecy, std::string_view word) {
    static const Pattern other(
        R"((?s)[-/~$<>|&;#(\\].*|\.\.?/.*|\d>.*|.*\.(?:py|sh|ya?ml|json|toml|txt)|[+\w.]+=[^=].*)"
        R"(|python[\d.]*|torchrun|to|and|or|is|in|the|if|for|with|was|on|as|when|must|not)");
    return secrecy >= Secrecy::token && !other.is_all_of(word) && is_secret(secrecy, word);
}

bool is_masked(std::string_view value) { return !value.empty() && value.find_first_not_of('*') == std::string::npos; }

// --api-key A B, and "--api-key", "A", "B".
void find_further_values(Secrecy secrecy, std::string_view text, Value value, bool is_list, Found& found) {
    static const Pattern in_list(R"(^(\\?["'], *)\\?["'])"), in_command(R"(^((?:\\?["'])? +))");
    while (true) {
        const std::string_view rest = after(text, value.text);
        const std::size_t gap = (is_list ? in_list : in_command).capture_in(rest).size();
        if (gap == 0 || (!value.is_quoted && rest[0] != ' ')) return;
        value = value_in(rest.substr(gap));
        if (!is_masked(value.text) && !is_further_value(secrecy, value.text)) return;
        found.push_back(value.text);
    }
}

// NAME=VALUE, "NAME": VALUE, NAME: str = VALUE, --NAME VALUE, setenv("NAME", VALUE) and #define NAME VALUE.
void find_named(std::string_view text, Found& found) {
    static const Pattern candidate(
        R"(([\w.-]*(?i:token|key|secret|pass|pw|auth|cred|cookie|sig|pat|bearer|jwt)[\w.-]*))"
        R"((\\?["']\]? *(?:==|[:=,]) *(?:(?:\w+=\w+, *)*default=)?)"
        R"(|: *(?:str|bytes|Secret\w+|\w+\[[\w, ]+\])(?: \| None)? *= *|(?:\[\])? *(?:==|:=|=>|=) *|: +| +(?:is:? +)?))");
    candidate.for_each(text, [&](const Pattern::Groups& match) {
        const Secrecy secrecy = secrecy_of(match[1]);
        if (secrecy == Secrecy::none) return;
        const std::string_view name = match[1], separator = match[2], rest = after(text, match[0]);
        const Value value = value_in(rest);
        const bool takes_words = name.starts_with('-') && !contains_any(separator, {"=", ":"});
        const bool is_list = contains(separator, ",");
        if (is_list && !value.is_quoted && name.starts_with('-')) return;
        const bool is_given = is_secret(takes_words ? secrecy_of_parts(name) : secrecy, value.text) &&
                              is_given_to(name, separator, value);
        if (is_given) found.push_back(value.text);
        if (takes_words && (is_given || is_masked(value.text)))
            find_further_values(secrecy_of_parts(name), text, value, is_list, found);
        if (!contains_any(separator, {"=", ":"})) return;
        if (!value.is_quoted && is_reference(value.text)) find_in_expression(secrecy_of_parts(name), rest, found);
        if (is_given && value.is_quoted && separator.starts_with(' ')) {
            find_in_expression(secrecy, rest, found);
            find_further_values(secrecy_of_parts(name), text, value, true, found);
        }
    });
}

// HTTPBasicAuth("admin", "pw"), set_password("pw"), ftp.login("admin", "pw") and std::string password{"pw"}.
void find_in_calls(std::string_view text, Found& found) {
    static const Pattern call(R"((\w*(?i:token|key|secret|pass|auth|cred|login)\w*)[({])");
    static const Pattern takes_secret("(?i)^authenticate$|^secret(?:str|bytes|string)$");
    call.for_each(text, [&](const Pattern::Groups& match) {
        const std::string_view name = match[1];
        const Secrecy secrecy = takes_secret.is_in(name) ? Secrecy::always : secrecy_of_parts(name);
        if (secrecy < Secrecy::token) return;
        const std::string_view expression = text.substr(before(text, name).size());
        const bool is_setter = name.starts_with("set") || name.starts_with("with");
        find_in_expression(secrecy == Secrecy::token && !is_setter ? Secrecy::if_random : Secrecy::always, expression,
                           found);
    });
}

// All that stands between :// and the last @, since a password is seldom escaped.
void find_in_urls(std::string_view text, Found& found) {
    static const Pattern url(
        R"((\w*)://(([^\s/:"'\[]*):((?:[^\s"']|["'][^\s,:)\]}])+|[^\s\d/@][^\s/@]*(?: [^\s/@]+){1,3}))@([\w.:-]*))");
    static const Pattern port(R"(^\d{1,5}[/?#])"), several_parts(R"(\w[.:]\w)");
    url.for_each(text, [&](const Pattern::Groups& match) {
        const bool begins_with_host = several_parts.is_in(match[3]) || match[3] == "localhost" ||
                                      (match[1].starts_with("http") && !several_parts.is_in(match[5]));
        if (!begins_with_host || !port.is_in(match[4])) found.push_back(match[2]);
    });
    static const Pattern without_scheme(R"((?:^|[\s="'])[\w.-]+:([^\s"'/][^\s"']*)@(?:[\w.-]+:\d{2,5}\b|tcp\())");
    without_scheme.for_each(text, [&](const Pattern::Groups& match) { found.push_back(match[1]); });
}

// The prefixes that issuers give their tokens, and places that only a secret stands in.
void find_marked(std::string_view text, Found& found) {
    static const Pattern issued(
        R"(\b(?:(?:hf|api_org|gh[pousr]|npm|gsk|r8|[sr]k_live|[sr]k_test)_[A-Za-z0-9]{12,}[\w-]*)"
        R"(|(?:github_pat_|wandb_v1_|dckr_pat_|glpat-|nvapi-|pypi-Ag|xox[a-z]-|xai-|ya29\.|AIza|sk-)[\w-]{12,})"
        R"(|(?:AKIA|ASIA)[A-Z0-9]{12,}|dapi[0-9a-f]{24,}|eyJ[\w-]{8,}(?:\.[\w-]+){0,2}))");
    issued.for_each(text, [&](const Pattern::Groups& match) {
        const std::string_view token = match[0];
        const bool is_words =
            count_of(token, digit) + count_of(token, upper) == 0 && (count_of(token, other) > 1 || token.size() < 24);
        if (!is_words) found.push_back(token);
    });
    static const Pattern placed(
        R"(://([^\s/:@"']{16,})@)"
        R"(|(?:\b(?i:bearer) +|\b(?:wandb|hf auth|huggingface-cli) login +(?:--\w+ +)*|\b(?:login|sshpass -p)[( ] *["']?)([\w.~+/=-]{8,}))"
        R"(|(?:^| )(?:-u|--user)[ =]["']?[\w.@-]+:([^\s"']{4,}))"
        R"(|(?:hooks\.slack\.com/\w+|discord(?:app)?\.com/api/webhooks)/([\w/-]+))"
        R"(|-----BEGIN [A-Z ]*PRIVATE KEY-----((?:[\w\s+/=\\])+))");
    placed.for_each(text, [&](const Pattern::Groups& match) {
        const bool is_prose = count_of(match[2], digit) == 0 && !looks_random(match[2]);
        for (std::size_t group = 1; group < match.size(); ++group) {
            if (!match[group].empty() && (group != 2 || !is_prose)) found.push_back(match[group]);
        }
    });
}

// A long random word that stands alone. Hashes in paths and in kernels' names do not.
void find_random(std::string_view text, Found& found) {
    static const Pattern word(R"([\w+/.~\\-]{24,})");
    static const Pattern hexadecimal(R"([0-9a-f]{32,64}|[0-9A-F]{32,64})");
    static const Pattern base64(R"([A-Za-z0-9][\w+-]+|[A-Za-z0-9+][A-Za-z0-9+/]{39})");
    static const Pattern label(
        R"((?i)(commit|rev|revision|git|sha\d*|md5|hash|checksum|digest|ref|version|uuid|id)\W*$)");
    static const Pattern symbol(R"(^(cu|cuda|cublas|cudnn|nccl|hip)[A-Z]|_Z\d+[a-z]{3}|__)");
    word.for_each(text, [&](const Pattern::Groups& match) {
        if (symbol.is_in(match[0])) return;
        const std::string_view candidate = match[0].substr(0, match[0].find_last_not_of(".\\") + 1);
        const bool is_mixed =
            count_of(candidate, upper) * 6 > candidate.size() && count_of(candidate, lower) * 6 > candidate.size();
        if (!hexadecimal.is_all_of(candidate) && !(is_mixed && base64.is_all_of(candidate) && looks_random(candidate)))
            return;
        if (!label.is_in(tail(before(text, candidate), 16))) found.push_back(candidate);
    });
}

// Views into `text`, in no order; they may overlap.
Found find_secrets(std::string_view text) {
    Found found;
    find_named(text, found);
    find_in_calls(text, found);
    find_in_urls(text, found);
    find_marked(text, found);
    find_random(text, found);
    return found;
}

// For a value whose extent is known: a variable's, or an argument.
bool is_secret_value(std::string_view name, std::string_view value) { return is_secret(secrecy_of(name), value); }

}  // namespace

SecretMask::SecretMask() {
    for (char** entry = environ; *entry != nullptr; ++entry) {
        const std::string_view variable = *entry, name = variable.substr(0, variable.find('='));
        const std::string_view value = variable.substr(std::min(name.size() + 1, variable.size()));
        if (holds_secret(name, value)) known_.emplace(value);
    }
}

// Only what cannot be an innocent word elsewhere.
void SecretMask::learn(std::string_view secret) {
    constexpr std::size_t most_learned = 256;
    static const Pattern unusual(R"(\d|[a-z][A-Z])");
    if (secret.size() >= 8 && unusual.is_in(secret) && known_.size() < most_learned) known_.emplace(secret);
}

void SecretMask::learn_from(std::string_view name, std::string_view text) {
    if (is_secret_value(name, text)) learn(text);
    for (const std::string_view secret : find_secrets(text)) learn(secret);
}

std::string SecretMask::operator()(std::string_view name, std::string_view text) const {
    if (is_secret_value(name, text)) return std::string(secret_mask);
    static const Pattern blotted(R"(\*{6,})");  // by the shim, which leaves the length
    Found secrets = find_secrets(text);
    blotted.for_each(text, [&](const Pattern::Groups& match) { secrets.push_back(match[0]); });
    for (const std::string& value : known_) {
        for (auto at = text.find(value); at != std::string_view::npos; at = text.find(value, at + value.size()))
            secrets.push_back(text.substr(at, value.size()));
    }
    std::ranges::sort(secrets, {}, [](std::string_view secret) { return secret.data(); });
    std::string shown;
    const char* done = text.data();
    for (const std::string_view secret : secrets) {
        if (secret.data() >= done) shown.append(done, secret.data()).append(secret_mask);
        done = std::max(done, secret.data() + secret.size());
    }
    return shown.append(done, text.data() + text.size());
}

std::vector<std::string> SecretMask::masked_words(std::vector<std::string> words) {
    static const Pattern name(R"([\w.+-]+)");
    std::string option;
    bool has_value = false;
    for (std::string& word : words) {
        for (const std::string_view secret : find_secrets(word)) learn(secret);
        const std::size_t sign = word.find('=');
        const std::string_view left = std::string_view(word).substr(0, sign);
        std::size_t secret_from = std::string::npos;
        const Secrecy secrecy = secrecy_of_parts(option);
        const bool is_value = has_value ? is_masked(word) || is_further_value(secrecy, word)
                                        : !word.starts_with("--") && (is_masked(word) || is_secret(secrecy, word));
        has_value = is_value && secrecy != Secrecy::none;
        if (has_value) {
            secret_from = 0;
        } else if (sign != std::string::npos && name.is_all_of(left) && is_secret_value(left, word.substr(sign + 1))) {
            secret_from = sign + 1;
        }
        if (!has_value) option = word.starts_with('-') && name.is_all_of(word) ? word : "";
        if (secret_from == std::string::npos) continue;
        learn(word.substr(secret_from));
        word.replace(secret_from, std::string::npos, secret_mask);
    }
    for (std::string& word : words) word = (*this)("", word);
    return words;
}

}  // namespace cudiag
