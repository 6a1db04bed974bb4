// The arguments of a cuBLAS call, by their documented names.
#pragma once

#include <span>

#include "analyzers/common/catalogue.hpp"

namespace cudiag {

using BlasArguments = std::map<std::string, std::int64_t>;

// Null if the catalogue has none.
const BlasRoutine* blas_routine(std::string_view function);

// Only the numbers among them are whole.
BlasArguments blas_arguments(std::string_view function, std::span<const std::uint64_t> words);

}  // namespace cudiag
