// Follows the Triton that inductor writes from a load of indices to the assertion on them. Anything computed on the way
// hides the indices, so such an assertion is passed over.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

namespace cudiag::shim {

// A constant, or an integer parameter.
struct Quantity {
    std::int32_t value = 0;  // of a parameter, its position
    enum : std::uint8_t { unknown, constant, int32, int64 } kind = unknown;

    bool operator==(const Quantity&) const = default;
};

struct IndexCheck {
    // Runs over (length / divisor) % modulus.
    struct Axis {
        Quantity length, divisor, modulus, stride;

        bool operator==(const Axis&) const = default;
    };

    std::array<Axis, 3> axes;
    Quantity limit;
    std::int32_t offset;         // in elements, as the strides are
    std::int32_t repeats, step;  // of an unrolled loop, whose first turn `offset` is
    std::int32_t ignored;
    std::uint8_t parameter, axis_count;
    bool is_wide, has_ignored, wraps;  // a negative index counts from the end
};

// `file` holds the kernel among others. Returns how many of `checks` it filled. One thread at a time.
std::size_t find_index_checks(std::string_view file, std::string_view kernel, std::span<IndexCheck> checks);

}  // namespace cudiag::shim
