// Holds a kernel's labels, indices or probabilities against their range. After its assertion they cannot be read.
#pragma once

#include <array>
#include <span>
#include <string_view>

#include "base/support.hpp"
#include "cudiag/record.hpp"

namespace cudiag::shim {

enum class ValueType : std::uint8_t { unknown, uint8, int32, int64, float16, bfloat16, float32, float64 };

std::size_t width_of(ValueType type);

// A tensor on the GPU. Integers must lie in [lowest, limit), and reals in [0, limit].
struct Values {
    struct Axis {
        Word size = 1, stride = 0;  // in bytes
    };

    Word address = 0;
    ValueType type = ValueType::unknown;
    std::int64_t lowest = 0, limit = 0;
    std::int64_t ignored = 0;
    bool has_ignored = false;
    std::uint8_t operand = 0;
    Word earlier_checks = 0;
    std::array<Axis, 4> axes{};  // innermost first

    // The next axis outwards. One that only repeats the same values is dropped.
    void add_axis(Word size, Word stride);

    Word count() const;
    Word span() const;  // in bytes, from the first value to the end of the last
};

struct CheckedTensors {
    std::array<Values, 4> tensors;
    std::size_t count = 0;
    std::string_view message;  // that the kernel was given to print

    void add(Values values);
    std::span<const Values> all() const { return std::span(tensors).first(count); }
};

// Takes an integer, or the bits of a double, into ValueScan::digest.
constexpr Word add_to_digest(Word digest, Word value) { return quick_mix(digest + 1, value); }

class ValueScanner {
public:
    explicit ValueScanner(const Values& values);

    bool is_done() const { return scan_.examined == scan_.count; }

    // Goes on for as long as the values lie in `window`, which holds the tensor's first bytes.
    void read(std::span<const std::byte> window);

    // 0 if all that were read are in range.
    record::Ref record() const;

private:
    void check(std::int64_t value);
    void check(double value);
    void advance();

    Values values_;
    record::ValueScan scan_{};
    std::array<Word, 4> place_{};
    Word offset_ = 0;
    std::int64_t previous_ = 0;
};

}  // namespace cudiag::shim
