// A GPU core dump, as evidence.
#pragma once

#include "cudiag/evidence.hpp"
#include "support/system/files.hpp"

namespace cudiag {

// Throws UserError. Source files within `working_folder` get relative names.
Dump read_dump(const fs::path& path, const fs::path& working_folder);

// Whether the kernel of the dump's exception is among the fault's suspects, or may be.
bool has_suspect_for(const Fault& fault, const GpuException& exception);

// Adds it to what a record has said, if any has.
void add_dump(Dump dump, Evidence& evidence);

}  // namespace cudiag
