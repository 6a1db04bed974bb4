#include "arguments/values.hpp"

#include <algorithm>
#include <bit>
#include <limits>

#include "record/writer.hpp"

namespace cudiag::shim {
namespace {

double from_bfloat16(std::uint16_t bits) { return std::bit_cast<float>(std::uint32_t{bits} << 16); }

double from_float16(std::uint16_t bits) {
    const std::uint32_t magnitude = bits & 0x7fffU;
    const bool is_finite = magnitude < 0x7c00U;
    const float value = is_finite ? std::bit_cast<float>(magnitude << 13) * 0x1p112F  // moves the exponent's bias
                                  : std::bit_cast<float>(magnitude << 13 | 0x7f800000U);
    return (bits & 0x8000U) != 0 ? -value : value;
}

}  // namespace

std::size_t width_of(ValueType type) {
    constexpr std::array<std::uint8_t, 8> widths{0, 1, 4, 8, 2, 2, 4, 8};
    return widths[static_cast<std::size_t>(type)];
}

void Values::add_axis(Word size, Word stride) {
    if (size == 0) type = ValueType::unknown;
    if (size <= 1 || stride == 0) return;
    auto* free = std::ranges::find(axes, Word{1}, &Axis::size);
    if (free != axes.begin() && std::prev(free)->size * std::prev(free)->stride == stride) {
        std::prev(free)->size *= size;
    } else if (free != axes.end()) {
        *free = {size, stride};
    } else {
        type = ValueType::unknown;
    }
}

Word Values::count() const {
    Word product = type != ValueType::unknown ? 1 : 0;
    for (const Axis& axis : axes) product *= axis.size;
    return product;
}

Word Values::span() const {
    Word bytes = width_of(type);
    for (const Axis& axis : axes) bytes += (axis.size - 1) * axis.stride;
    return count() != 0 ? bytes : 0;
}

void CheckedTensors::add(Values values) {
    if (count == tensors.size() || values.address == 0 || values.count() == 0) return;
    values.operand = static_cast<std::uint8_t>(count);
    tensors[count++] = values;
}

ValueScanner::ValueScanner(const Values& values) : values_(values) {
    scan_.count = values.count();
    scan_.smallest = std::numeric_limits<std::int64_t>::max();
    scan_.largest = std::numeric_limits<std::int64_t>::min();
    scan_.lowest = values.lowest;
    scan_.limit = values.limit;
    scan_.ignored = values.ignored;
    scan_.operand = values.operand;
    scan_.is_real = values.type >= ValueType::float16 ? 1 : 0;
    scan_.address = values.address;
    scan_.earlier_checks = values.earlier_checks;
}

void ValueScanner::read(std::span<const std::byte> window) {
    const std::size_t width = width_of(values_.type);
    // Overlapping strides can make far more values than bytes.
    const Word most = std::max<Word>(window.size() / width, 1 << 20);
    for (; !is_done() && scan_.examined < most && offset_ + width <= window.size(); advance()) {
        const std::byte* bytes = &window[offset_];
        switch (values_.type) {
            case ValueType::uint8: check(std::int64_t{read_as<std::uint8_t>(bytes)}); break;
            case ValueType::int32: check(std::int64_t{read_as<std::int32_t>(bytes)}); break;
            case ValueType::int64: check(read_as<std::int64_t>(bytes)); break;
            case ValueType::float16: check(from_float16(read_as<std::uint16_t>(bytes))); break;
            case ValueType::bfloat16: check(from_bfloat16(read_as<std::uint16_t>(bytes))); break;
            case ValueType::float32: check(double{read_as<float>(bytes)}); break;
            case ValueType::float64: check(read_as<double>(bytes)); break;
            case ValueType::unknown: return;
        }
    }
}

void ValueScanner::check(std::int64_t value) {
    scan_.digest = add_to_digest(scan_.digest, static_cast<Word>(value));
    if (values_.has_ignored && value == values_.ignored) return;
    scan_.smallest = std::min(scan_.smallest, value);
    scan_.largest = std::max(scan_.largest, value);
    if (scan_.bad_count == 0) scan_.ascent = value > previous_ && value - 1 == previous_ ? scan_.ascent + 1 : 0;
    previous_ = value;
    if ((value < values_.lowest || value >= values_.limit) && scan_.bad_count++ == 0) {
        scan_.first_position = scan_.examined;
        scan_.first_value = value;
    }
}

// By its bits, since comparing a NaN would raise a floating-point exception in the program.
void ValueScanner::check(double value) {
    const auto bits = std::bit_cast<Word>(value);
    scan_.digest = add_to_digest(scan_.digest, bits);
    const Word magnitude = bits << 1 >> 1;
    const bool is_nan = magnitude > std::bit_cast<Word>(std::numeric_limits<double>::infinity());
    if (is_nan) ++scan_.nan_count;
    const bool is_bad = magnitude != 0 && bits > std::bit_cast<Word>(static_cast<double>(values_.limit));
    if (is_bad && scan_.bad_count++ == 0) {
        scan_.first_position = scan_.examined;
        scan_.first_value = std::bit_cast<std::int64_t>(value);
    }
}

void ValueScanner::advance() {
    ++scan_.examined;
    for (std::size_t axis = 0; axis < place_.size(); ++axis) {
        const auto [size, stride] = values_.axes[axis];
        offset_ += stride;
        if (++place_[axis] < size) return;
        offset_ -= size * stride;
        place_[axis] = 0;
    }
}

record::Ref ValueScanner::record() const { return scan_.bad_count != 0 ? failure_arena().value(scan_) : 0; }

}  // namespace cudiag::shim
