// The embedded catalogue as TOML, for the code that turns it into structs.
#pragma once

#include <toml++/toml.h>

#include <algorithm>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace cudiag {

const toml::table& catalogue_data();

// Apart, since they are nearly half of the text, and a diagnosis without a log needs none of them.
toml::table parse_log_rules();

using View = toml::node_view<const toml::node>;

inline std::string text(View node) { return node.value_or(std::string()); }

inline std::vector<std::string> texts(View node) {
    std::vector<std::string> values;
    if (const toml::array* list = node.as_array()) {
        for (const toml::node& value : *list) values.push_back(text(View(value)));
    }
    return values;
}

// `words` are in the order of the enumeration.
template <typename Choice>
Choice choice(View node, std::initializer_list<std::string_view> words, Choice usual) {
    if (!node) return usual;
    const auto* found = std::ranges::find(words, text(node));
    if (found == words.end()) throw std::logic_error("the catalogue has an unknown word: " + text(node));
    return static_cast<Choice>(found - words.begin());
}

}  // namespace cudiag
