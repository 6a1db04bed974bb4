// What one call of NCCL asks for. Types and operators are numbered as in nccl.h.
#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace sim::nccl {

enum class Kind {
    all_reduce,
    reduce,
    reduce_scatter,
    all_gather,
    gather,
    all_to_all,
    broadcast,
    scatter,
    send,
    receive
};

enum Type { int8, uint8, int32, uint32, int64, uint64, float16, float32, float64, bfloat16, e4m3, e5m2, type_count };

enum Operator { sum, product, maximum, minimum, average, operator_count };

struct Task {
    Kind kind;
    const void* source;
    void* target;
    std::size_t count;
    int type;
    int peer = 0;  // or root
    int operation = sum;

    std::size_t bytes() const {
        constexpr std::array<std::size_t, type_count> widths{1, 1, 4, 4, 8, 8, 2, 4, 8, 2, 1, 1};
        return count * widths.at(static_cast<std::size_t>(type));
    }

    bool reduces() const { return kind == Kind::all_reduce || kind == Kind::reduce || kind == Kind::reduce_scatter; }
    bool is_transfer() const { return kind == Kind::send || kind == Kind::receive; }
};

// False for a type whose arithmetic is not modelled.
bool reduce(const Task& task, std::span<const std::byte* const> sources, std::byte* target);

}  // namespace sim::nccl
