// CUDA libraries that are missing or clash, and data types that the GPU lacks.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "analyzers/common/draft.hpp"

namespace cudiag {

// The requirement that installs a library, or its family.
std::optional<std::string> wheel_of(std::string_view path);

// Null for any call but the loader's.
const LoadFailure* load_failure_of(const Evidence& evidence, const FailedCall& call);

// Programs try libraries that they can do without, so only their last words make such a failure certain.
bool is_last_word(const Evidence& evidence, const LoadFailure& failure);

// Completes a draft whose cause is cause_of(failure).
std::string cause_of(const LoadFailure& failure);
void describe_load_failure(Draft& draft, const Evidence& evidence, const LoadFailure& failure);

std::optional<Finding> analyze_libraries(const Evidence& evidence, const FailedCall& call);
std::optional<Finding> analyze_data_type(const Evidence& evidence, const FailedCall& call);

// A family in Machine::libraries whose parts are measured to be of two releases.
std::optional<Finding> check_families(const Evidence& evidence);

}  // namespace cudiag
