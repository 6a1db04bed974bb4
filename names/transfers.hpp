// Which arguments of a copy, a fill or a free are its pointers and its size.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace cudiag {

struct Transfer {
    std::vector<std::pair<std::string, std::size_t>> pointers;  // names and positions
    std::optional<std::size_t> size, direction;
    bool is_free = false;
};

// Empty for any other function.
Transfer transfer_of(std::string_view function);

}  // namespace cudiag
