// Whether the name of a variable, an option or a field says that its value is a secret. The shim uses this too.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <string_view>

namespace cudiag {

enum class Secrecy : std::uint8_t {
    none,
    if_random,  // key, token_prod: as often an ordinary parameter
    token,      // hf_token, but language models have tokens too
    always,     // password, api_key
};

namespace secret_names {

// "hubApi-KEY" has the words "hub", "api" and "key". Only the last few are kept.
class Words {
public:
    explicit Words(std::string_view name) {
        if (name.size() > lower_.size()) name.remove_prefix(name.size() - lower_.size());
        bool follows_word = false, follows_lower = false;
        for (std::size_t at = 0; at < name.size(); ++at) {
            const bool is_upper = name[at] >= 'A' && name[at] <= 'Z', is_lower = name[at] >= 'a' && name[at] <= 'z';
            lower_[at] = static_cast<char>(is_upper ? name[at] - 'A' + 'a' : name[at]);
            if (is_upper || is_lower) {
                if (!follows_word || (is_upper && follows_lower)) {
                    std::shift_right(from_last.begin(), from_last.end(), 1);
                    from_last[0] = {&lower_[at], 1};
                } else {
                    from_last[0] = {from_last[0].data(), from_last[0].size() + 1};
                }
            }
            follows_word = is_upper || is_lower;
            follows_lower = is_lower;
        }
    }
    Words(const Words&) = delete;
    Words& operator=(const Words&) = delete;

    std::array<std::string_view, 6> from_last{};

private:
    std::array<char, 96> lower_{};
};

inline bool is_any(std::string_view word, std::initializer_list<std::string_view> choices) {
    return std::ranges::find(choices, word) != choices.end();
}

inline bool ends_with_any(std::string_view word, std::initializer_list<std::string_view> endings) {
    return std::ranges::any_of(endings, [&](std::string_view ending) { return word.ends_with(ending); });
}

inline bool means_password(std::string_view word) {
    return ends_with_any(
        word, {"password", "passwords", "passwd", "passphrase", "secret", "secrets", "apikey", "accesskey", "secretkey",
               "privatekey", "credential", "credentials", "authorization", "cookie"});
}

}  // namespace secret_names

inline Secrecy secrecy_of(std::string_view name) {
    using namespace secret_names;
    const Words words(name);
    const std::string_view last = words.from_last[0], before = words.from_last[1];
    if (is_any(last, {"file", "path", "dir", "name", "len", "length", "size", "type", "sock", "env", "py", "ids"}))
        return Secrecy::none;
    if (std::ranges::any_of(words.from_last, means_password)) return Secrecy::always;
    const bool is_upper_case = std::ranges::none_of(name, [](char letter) { return letter >= 'a' && letter <= 'z'; });
    if (is_any(last, {"key", "keys"})) {
        const bool is_qualified = is_any(before, {"api", "access", "private", "license", "licence", "auth", "account",
                                                  "client", "app", "master", "encryption", "signing", "ssh", "wandb"});
        return is_qualified || (is_upper_case && !before.empty()) ? Secrecy::always : Secrecy::if_random;
    }
    if (last == "tokens" && is_any(before, {"hf", "hub", "api", "access", "auth"})) return Secrecy::always;
    if (last.ends_with("token")) {
        const bool is_linguistic =
            is_any(before, {"pad", "eos",   "bos", "unk",  "sep",     "cls",   "mask", "next", "last",  "first",
                            "per", "start", "end", "stop", "special", "image", "eot",  "prev", "input", "target"});
        if (is_linguistic) return Secrecy::if_random;
        return is_upper_case || is_any(before, {"hf", "hub", "api", "access", "auth"}) ? Secrecy::always
                                                                                       : Secrecy::token;
    }
    if (is_any(last, {"pass", "pwd", "pw"}) && name != "PWD") return is_upper_case ? Secrecy::always : Secrecy::token;
    if (is_any(last, {"auth", "pat", "sig", "signature", "bearer", "jwt", "creds"})) return Secrecy::token;
    const auto hints = [](std::string_view word) { return is_any(word, {"token", "key", "auth"}); };
    if (std::ranges::none_of(words.from_last, hints)) return Secrecy::none;
    return is_upper_case && !is_any(last, {"id", "count", "limit"}) ? Secrecy::token : Secrecy::if_random;
}

// True if every occurrence of this variable's value should be hidden. A short word would also hide innocent text.
inline bool holds_secret(std::string_view name, std::string_view value) {
    const bool has_digit = std::ranges::any_of(value, [](char letter) { return letter >= '0' && letter <= '9'; });
    return value.size() >= (has_digit ? 6U : 8U) && !value.starts_with('/') && secrecy_of(name) >= Secrecy::token;
}

}  // namespace cudiag
