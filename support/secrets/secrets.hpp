// Finds and masks tokens and passwords.
#pragma once

#include <set>
#include <string>
#include <vector>

namespace cudiag {

constexpr std::string_view secret_mask = "***";

// A secret is known by its name, by its shape, as the value of a secret variable of this process, or from having been
// recognised before.
class SecretMask {
public:
    SecretMask();

    // `name` is that of the member or the variable that holds the text.
    void learn_from(std::string_view name, std::string_view text);
    std::string operator()(std::string_view name, std::string_view text) const;

    // Learns from the words of a command, and masks them. Here a value may hold spaces, and ends where its word does.
    std::vector<std::string> masked_words(std::vector<std::string> words);

private:
    void learn(std::string_view secret);

    std::set<std::string> known_;
};

inline std::string masked(std::string_view text) { return SecretMask()("", text); }

}  // namespace cudiag
