// The file behind the record, which lets it outlive the process.
#pragma once

#include "cudiag/record.hpp"

namespace cudiag::shim {

// Falls back to anonymous memory; null if there is none either.
record::Record* map_record();

// Empty if the record has no file.
const char* record_path();
void remove_record_file();

// Lets go of the parent's record in a forked child.
void abandon_record(record::Record* inherited);

}  // namespace cudiag::shim
