// The indices that one of torch.compile's kernels checks. Its name does not describe its parameters, but the source
// that inductor generated does.
#pragma once

#include "arguments/values.hpp"

namespace cudiag::shim {

// The checks of one kernel, among those of all.
struct CompiledChecks {
    std::uint16_t first;
    std::uint8_t count;
};

// Reads the kernel's source in the generated file that launches it, which is on `python_stack`.
CompiledChecks read_compiled_checks(std::string_view kernel, record::Ref python_stack);

// A tensor's `operand` is the position of its parameter.
CheckedTensors find_compiled_indices(CompiledChecks checks, void* const* arguments);

}  // namespace cudiag::shim
