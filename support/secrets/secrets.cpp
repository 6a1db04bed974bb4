#include "support/secrets/secrets.hpp"

#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <string_view>

#include "cudiag/secret_names.hpp"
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

// NAME=VALUE, "NAME": VALUE, NAME: str = VALUE, --NAME VALUE, setenv("NAME", VALUE) and #define NAME VALUE.
void find_named(std::string_view text, Found& found) {
    static const Pattern candidate(
        R"(([\w.-]*(?i:token|key|secret|pass|pw|auth|cred|cookie|sig|pat|bearer|jwt)[\w.-]*))"
        R"((\\?["']\]? *(?:==|[:=,]) *|: *(?:str|bytes) *= *|(?:\[\])? *(?:==|:=|=>|=) *|: +| +(?:is:? +)?))");
    candidate.for_each(text, [&](const Pattern::Groups& match) {
        const Secrecy secrecy = secrecy_of(match[1]);
        if (secrecy == Secrecy::none) return;
        const Value value = value_in(after(text, match[0]));
        if (is_secret(secrecy, value.text) && is_given_to(match[1], match[2], value)) found.push_back(value.text);
    });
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
        R"(://([^\s/:@"']*:[^\s/"']+|[^\s/:@"']{16,})@)"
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
    for (std::string& word : words) {
        for (const std::string_view secret : find_secrets(word)) learn(secret);
        const std::size_t sign = word.find('=');
        const std::string_view left = std::string_view(word).substr(0, sign);
        std::size_t secret_from = std::string::npos;
        if (!word.starts_with("--") && is_secret_value(option, word)) {
            secret_from = 0;
        } else if (sign != std::string::npos && name.is_all_of(left) && is_secret_value(left, word.substr(sign + 1))) {
            secret_from = sign + 1;
        }
        option = word.starts_with('-') && name.is_all_of(word) ? word : "";
        if (secret_from == std::string::npos) continue;
        learn(word.substr(secret_from));
        word.replace(secret_from, std::string::npos, secret_mask);
    }
    for (std::string& word : words) word = (*this)("", word);
    return words;
}

}  // namespace cudiag
