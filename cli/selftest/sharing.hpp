// Whether faults may be planted on this GPU. Under MPS one client's fault ends the work of all.
#pragma once

#include <optional>
#include <string>

namespace cudiag {

// Why not, or nothing. `uses_mps` is the driver's word, which those up to r535 cannot give. The caller must hold a
// context, so that under MPS there is a server and a client to be seen.
std::string obstacle_to_faults(std::optional<bool> uses_mps);

}  // namespace cudiag
