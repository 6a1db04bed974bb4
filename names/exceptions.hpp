// The exceptions of a GPU, as NVIDIA's debugger interface numbers and names them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace cudiag {

// CUDBG_EXCEPTION_WARP_ILLEGAL_ADDRESS; one that is newer than cudiag is named by its number.
std::string exception_name(std::uint32_t number);

// The runtime's status for the same fault, where it has one of its own.
std::optional<int> status_of_exception(std::uint32_t number);

// An access beyond a block's shared memory or a thread's local memory, which no pointer argument leads to.
bool is_beyond_shared_or_local(std::uint32_t number);

}  // namespace cudiag
