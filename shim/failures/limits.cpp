#include "failures/limits.hpp"

#include "driver/api.hpp"
#include "driver/handles.hpp"
#include "streams/streams.hpp"

namespace cudiag::shim {
namespace {

// A launch takes either kind of handle, but these calls only their own. Both are tried only for a handle whose
// making no hook saw.
int kernel_attribute(const DriverApi& driver, Word kernel, int which, int device) {
    HandleInfo* known = find_handle(kernel);
    const bool may_be_function = known == nullptr || !load(known->is_library_kernel);
    const bool may_be_kernel = known == nullptr || !may_be_function;
    int value = 0;
    if (may_be_function && driver.function_attribute != nullptr &&
        driver.function_attribute(&value, which, kernel) == 0)
        return value;
    const bool is_answered = may_be_kernel && driver.kernel_attribute != nullptr &&
                             driver.kernel_attribute(&value, which, kernel, device) == 0;
    return is_answered ? value : 0;
}

}  // namespace

void describe_limits(const CallFacts& facts, record::Failure& failure) {
    record::LaunchLimits& limits = failure.limits;
    limits.stream_device = device_of_stream(facts.stream);
    const bool may_be_size =
        failure.status == status::invalid_value || failure.status == CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES;
    if (!uses_cuda_codes(failure.library) || !may_be_size || failure.device < 0) return;
    const DriverApi& driver = *driver_api();
    driver.device_attribute(&limits.block_shared_bytes, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
                            failure.device);
    driver.device_attribute(&limits.block_registers, CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK, failure.device);
    if (facts.driver_kernel == 0 || facts.kernel == 0) return;  // a handle with no name may be no handle at all
    const auto ask = [&](int which) { return kernel_attribute(driver, facts.driver_kernel, which, failure.device); };
    limits.registers = ask(CU_FUNC_ATTRIBUTE_NUM_REGS);
    limits.most_threads = ask(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
    limits.static_shared_bytes = ask(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
    limits.most_dynamic_shared_bytes = ask(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
}

}  // namespace cudiag::shim
