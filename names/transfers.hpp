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
    unsigned on_gpu = 0;                // a bit for each of `pointers` that must be there, whatever the direction says
    std::optional<std::size_t> offset;  // into a variable on the GPU
    std::optional<std::size_t>
        height;  // of a copy by rows, whose `size` is a row's, and whose pitches follow the pointers
};

// Empty for any other function.
Transfer transfer_of(std::string_view function);

}  // namespace cudiag
