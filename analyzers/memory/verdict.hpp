// Why a request for memory failed: one answer for a run and for a log.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "cudiag/finding.hpp"

namespace cudiag {

// Where a GPU's memory was, in bytes.
struct Budget {
    std::uint64_t requested = 0, free = 0, total = 0;
    std::uint64_t idle = 0;       // unused in the framework's allocator
    std::uint64_t outside = 0;    // of this process, or failing that of its allocator
    std::uint64_t elsewhere = 0;  // the part of that which other processes must hold
    bool is_measured = false;     // cudiag saw the call fail
    bool holders_are_known = false;
};

// Nothing unless the figures account for the whole GPU.
std::optional<Budget> budget_from(const MemoryFigures& figures);

// A share of the GPU that is enough to blame those who hold it.
inline bool is_much(std::uint64_t bytes, std::uint64_t total) { return bytes >= total / 4; }

enum class Shortage : std::uint8_t { plain, fragmented, elsewhere };

struct MemoryVerdict {
    Shortage shortage;
    Confidence confidence;

    const char* cause() const;
};

// Likeliest first. There is more than one only if the budget fits more than one cause.
std::vector<MemoryVerdict> judge_memory(const Budget& budget);

// What an out-of-memory message shows by its figures, likeliest first.
std::vector<Finding> weigh_memory_figures(const MemoryFigures& figures);

}  // namespace cudiag
