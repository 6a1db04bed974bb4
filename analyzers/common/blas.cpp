#include "analyzers/common/blas.hpp"

#include <algorithm>

#include "support/text/text.hpp"

namespace cudiag {

// cublasSgemmStridedBatched is "gemmStridedBatched"; cublasGemmEx has no letter for its type.
const BlasRoutine* blas_routine(std::string_view function) {
    constexpr std::string_view prefix = "cublas";
    function = function.substr(0, function.find('_'));
    if (!function.starts_with(prefix) || function.size() == prefix.size()) return nullptr;
    function.remove_prefix(prefix.size());
    const auto& routines = catalogue().blas_routines;
    auto found = routines.find(std::string(function));
    if (found == routines.end() && contains("SDCZH", function.substr(0, 1)))
        found = routines.find(std::string(function.substr(1)));
    return found != routines.end() ? &found->second : nullptr;
}

// Each _64 form widens the sizes, and leaves the enumerations as they are.
BlasArguments blas_arguments(std::string_view function, std::span<const std::uint64_t> words) {
    const BlasRoutine* routine = blas_routine(function);
    BlasArguments arguments;
    if (routine == nullptr) return arguments;
    for (std::size_t position = 0; position < std::min(routine->parameters.size(), words.size()); ++position) {
        const std::string& name = routine->parameters[position];
        const bool is_choice = catalogue().blas_choices.contains(name) || name.ends_with("type");
        const bool is_whole = name.starts_with("stride") || (function.ends_with("_64") && !is_choice);
        arguments[name] =
            is_whole ? static_cast<std::int64_t>(words[position]) : static_cast<std::int32_t>(words[position]);
    }
    return arguments;
}

}  // namespace cudiag
