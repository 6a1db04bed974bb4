// What a living process is writing.
#pragma once

#include <cstdint>
#include <string>

namespace cudiag {

// A file that it has open for writing and has changed since then, other than a log. Empty if there is none.
std::string file_being_saved(int pid, std::int64_t since_epoch_ms);

}  // namespace cudiag
