#include <algorithm>
#include <cmath>
#include <cstring>

#include "nccl/task.hpp"

namespace sim::nccl {
namespace {

// A real number of 16 bits. Those of IEEE have 10 bits of fraction, and bfloat16 has 7.
template <int FractionBits>
struct Narrow {
    static constexpr int one = 1 << FractionBits, infinity = 0x7fff - (one - 1);
    static constexpr int lowest_exponent = 1 - (infinity / one / 2);

    std::uint16_t bits;

    Narrow() = default;

    explicit Narrow(double value) {
        const int sign = std::signbit(value) ? 0x8000 : 0;
        double size = std::isnan(value) ? 0x7fff : infinity;
        if (std::isfinite(value)) {
            const int exponent = std::max(std::ilogb(value), lowest_exponent);
            const double fraction = std::nearbyint(std::ldexp(std::abs(value), FractionBits - exponent));
            size = std::min(size, (exponent - lowest_exponent) * one + fraction);
        }
        bits = static_cast<std::uint16_t>(sign | static_cast<int>(size));
    }

    explicit operator double() const {
        const int size = bits & 0x7fff;
        const int steps = std::max(size / one - 1, 0);
        double value = std::ldexp(size - steps * one, steps + lowest_exponent - FractionBits);
        if (size >= infinity) value = size == infinity ? HUGE_VAL : std::nan("");
        return bits == size ? value : -value;
    }
};

template <typename Number>
Number combine(int operation, Number left, Number right) {
    if (operation == maximum) return std::max(left, right);
    if (operation == minimum) return std::min(left, right);
    using Wrapping = std::conditional_t<std::is_integral_v<Number>, std::uint64_t, Number>;
    const auto a = static_cast<Wrapping>(left), b = static_cast<Wrapping>(right);
    return static_cast<Number>(operation == product ? a * b : a + b);
}

template <typename Stored, typename Number>
bool reduce_as(const Task& task, std::span<const std::byte* const> sources, std::byte* target) {
    for (std::size_t offset = 0; offset < task.bytes(); offset += sizeof(Stored)) {
        const auto load = [&](const std::byte* source) {
            Stored stored;
            std::memcpy(&stored, source + offset, sizeof stored);
            return static_cast<Number>(stored);  // NOLINT(bugprone-signed-char-misuse): int8 is a number
        };
        Number total = load(sources.front());
        for (const std::byte* source : sources.subspan(1)) total = combine(task.operation, total, load(source));
        if (task.operation == average) total /= static_cast<Number>(sources.size());
        const auto result = static_cast<Stored>(total);
        std::memcpy(target + offset, &result, sizeof result);
    }
    return true;
}

}  // namespace

bool reduce(const Task& task, std::span<const std::byte* const> sources, std::byte* target) {
    switch (task.type) {
        case int8: return reduce_as<std::int8_t, std::int64_t>(task, sources, target);
        case uint8: return reduce_as<std::uint8_t, std::uint64_t>(task, sources, target);
        case int32: return reduce_as<std::int32_t, std::int64_t>(task, sources, target);
        case uint32: return reduce_as<std::uint32_t, std::uint64_t>(task, sources, target);
        case int64: return reduce_as<std::int64_t, std::int64_t>(task, sources, target);
        case uint64: return reduce_as<std::uint64_t, std::uint64_t>(task, sources, target);
        case float16: return reduce_as<Narrow<10>, double>(task, sources, target);
        case bfloat16: return reduce_as<Narrow<7>, double>(task, sources, target);
        case float32: return reduce_as<float, double>(task, sources, target);
        case float64: return reduce_as<double, double>(task, sources, target);
        default: return false;
    }
}

}  // namespace sim::nccl
