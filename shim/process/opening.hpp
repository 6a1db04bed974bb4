#pragma once

#include "record/writer.hpp"

namespace cudiag::shim {

// Makes the record on first use, and describes the process in it. Null if the shim has turned itself off.
record::Record* open_record();

}  // namespace cudiag::shim
