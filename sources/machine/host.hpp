// What the operating system says of NVIDIA's driver. Nothing here loads it or opens a device.
#pragma once

#include "cudiag/evidence/machine.hpp"
#include "support/system/files.hpp"

namespace cudiag {

// An absolute path of the system's own, beneath CUDIAG_SYSTEM_ROOT if that is set.
fs::path system_path(const fs::path& path);

Host read_host();

// NVML and the kernel's log give the host's process ids, which in a container can be those of other processes.
bool shares_host_process_ids();

// From a line of the kernel's log.
std::optional<Xid> parse_xid(const std::string& line);

// Oldest first. Nothing if this user may not read the kernel's log.
std::optional<std::vector<Xid>> read_xids(std::int64_t since_epoch_ms);

}  // namespace cudiag
