// What a GPU core dump adds: the place within the kernel, and the traceback that the driver's abort took away.
#pragma once

#include "cudiag/report.hpp"

namespace cudiag {

// Null if there is none.
inline const GpuException* dumped_exception(const Evidence& evidence) {
    return evidence.dump && evidence.dump->exception ? &*evidence.dump->exception : nullptr;
}

// For the finding of Evidence::fault.
void add_device_code(Finding& finding, const Evidence& evidence);

// For a dump with no exception.
Report report_on_running_kernels(const Dump& dump);

}  // namespace cudiag
