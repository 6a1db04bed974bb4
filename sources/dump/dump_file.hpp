// Telling a GPU core dump from other files, and opening it.
#pragma once

#include "sources/binary/binary_file.hpp"

namespace cudiag {

// By how it begins, whatever its name. It may be compressed with gzip.
bool is_gpu_dump(const fs::path& path);

// Throws UserError. A compressed one is unpacked to a temporary file with no name, up to 1 GiB.
BinaryFile open_dump(const fs::path& path);

}  // namespace cudiag
