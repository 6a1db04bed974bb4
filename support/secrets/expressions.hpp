// The string literals of an expression in Python or C++, as far as one line shows it.
#pragma once

#include <string_view>
#include <vector>

namespace cudiag {

struct Literal {
    std::string_view text;    // between its quotes
    std::string_view callee;  // of the innermost call around it; empty in a tuple or a list, or outside all brackets
};

// Of the expression that `text` begins with. Those that only name a value are left out: subscripts, the keys of a
// dictionary, and the first argument of a look-up such as os.getenv().
std::vector<Literal> literals_in_expression(std::string_view text);

}  // namespace cudiag
