// NCCL's failures, as one process sees them. job/ compares the processes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "cudiag/finding.hpp"

namespace cudiag {

std::optional<Finding> analyze_cluster(const Evidence& evidence, const FailedCall& call);

// Whether a healthy rank gets this status of NCCL's when another one dies.
bool may_be_caused_by_peer(std::string_view status);

// Its creation, if that has not ended. Null if all was seen to finish.
const Collective* oldest_unfinished(const Communicator& communicator);

std::string describe(const Collective& collective);  // ncclAllReduce #5
std::string describe_with_place(const Communicator& communicator, std::int64_t number);
std::string describe_progress(const std::string& who, const Communicator& communicator);

}  // namespace cudiag
