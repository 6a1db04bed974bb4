// The home folders, user names and host names that a report mentions.
#pragma once

#include <map>
#include <set>
#include <unordered_set>

#include "cudiag/report.hpp"

namespace cudiag {

using Names = std::set<std::string, std::less<>>;
using Vocabulary = std::unordered_set<std::string_view>;

struct PrivateNames {
    // A user may be called "train" and a host "gpu". Such a name is replaced only where it cannot be the word.
    bool is_ordinary_word(std::string_view name) const;

    Names homes, users, domains;
    Names versions;  // of its libraries, which can look like addresses
    // Numbered from 1. A short name shares its full name's number.
    std::map<std::string, std::size_t, std::less<>> hosts;
    std::size_t host_count = 0;
    Vocabulary vocabulary;
    Names words_of_code;  // in this report, as ordinary as any word
};

// Those that its members state, and this process's own. `own_prose` must outlast them.
PrivateNames private_names_in(const Report& report, std::string_view own_prose);

// Those that only paths and log lines give away. This is slow, so give it only what will be shown.
void add_names_in_text(const Report& report, PrivateNames& names);

}  // namespace cudiag
