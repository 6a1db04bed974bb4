// What CUDA_VISIBLE_DEVICES did to a process's GPUs.
#pragma once

#include <optional>
#include <string>

#include "analyzers/common/draft.hpp"

namespace cudiag {

// The value that CUDA read.
std::optional<std::string> list_in_force(const Evidence& evidence, const FailedCall& call);

// Adds who set it, and whether that was too late.
void describe_variable(Draft& draft, const Evidence& evidence, const FailedCall& call);
void describe_absent_entry(Draft& draft, const Evidence& evidence, const FailedCall& call);

// The first entry that CUDA cannot use, as a visible-devices-invalid finding.
std::optional<Finding> analyze_list(const Evidence& evidence, const FailedCall& call);

// Gives that cause if the list, as the user meant it, would have had this ordinal.
std::optional<Finding> blame_list_for_ordinal(const Evidence& evidence, const FailedCall& call, int ordinal);

Finding analyze_no_device(const Evidence& evidence, const FailedCall& call);

}  // namespace cudiag
