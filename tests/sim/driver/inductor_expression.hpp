// The integer expressions of the Triton source that PyTorch's inductor generates, for one element of a kernel.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "driver/kernel_models.hpp"

namespace sim::inductor {

struct Element {
    const KernelCall& call;
    std::vector<std::int64_t> position;  // on each axis
};

// Nothing stands for a value that is not known: a real number, a reduction, or untrusted memory.
using Value = std::optional<std::int64_t>;
using Expression = std::function<Value(const Element&)>;

// A kernel's argument that points to integers.
struct Table {
    std::size_t parameter, width;
};

struct Names {
    std::map<std::string, Expression> values;
    std::map<std::string, Table> tables;
};

// Reads up to the first comma or bracket that is not its own.
Expression parse(std::string_view text, const Names& names);

}  // namespace sim::inductor
