// Host names that a text gives away.
#pragma once

#include <string_view>
#include <vector>

namespace cudiag {

// Of the job's own machines: in the lines of NCCL, MPI, Slurm and torchrun.
std::vector<std::string_view> nodes_in(std::string_view text);

// Of any other machine: in URLs, after an option that takes one, or by their domain. Public sites are left out.
std::vector<std::string_view> servers_in(std::string_view text, bool is_command);

}  // namespace cudiag
