// GPU core dumps. The driver writes one at a fault and then aborts the process, so no call ever fails.
#pragma once

namespace cudiag::shim {

// Before cuInit, which reads the driver's variables: asks for a dump if CUDIAG_DUMP does, and notes where one would go.
void prepare_for_dump();

// After a cuInit that succeeded.
void watch_for_dump();

}  // namespace cudiag::shim
