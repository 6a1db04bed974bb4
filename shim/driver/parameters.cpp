#include "driver/parameters.hpp"

#include <cstdlib>

#include "arguments/parameters.hpp"
#include "driver/api.hpp"
#include "driver/error_text.hpp"

namespace cudiag::shim {
namespace {

// Kernels that are known only by name share an entry, though their structs may differ.
bool is_known_by_name(HandleInfo& kernel) { return load(kernel.handle) == word_of(load(kernel.name)); }

// Drivers answer from r550 on. Leaves `sizes` as it is unless all of them are learned.
template <typename Query>
bool ask_driver(Query query, Word handle, ParameterSizes& sizes) {
    ParameterSizes found{.is_counted = true};
    for (; !sizes.is_counted || found.count < sizes.count; ++found.count) {
        std::size_t offset = 0, size = 0;
        const int status = query(handle, found.count, &offset, &size);
        if (status == status::invalid_value && !sizes.is_counted && found.count != 0) break;  // past the last
        if (status != 0 || size > UINT16_MAX || found.count == found.items.size()) return false;
        found.items[found.count].size = static_cast<std::uint16_t>(size);
    }
    sizes = found;
    return true;
}

[[gnu::cold, gnu::noinline]] Ref measure(HandleInfo& kernel, Word handle) {
    ParameterSizes sizes = sizes_by_name(load(kernel.name));
    // Only a call that fails tells their number, and the driver would write that to the program's log.
    const bool may_ask = handle != 0 && (sizes.is_counted || std::getenv("CUDA_LOG_FILE") == nullptr);
    if (const DriverApi* driver = may_ask && !sizes.is_known() ? driver_api() : nullptr) {
        HandleInfo* known = find_handle(handle);
        const bool is_kernel = known != nullptr && load(known->is_library_kernel);
        const bool is_answered = !is_kernel && ask_driver(driver->function_parameter, handle, sizes);
        if (!is_answered && (is_kernel || known == nullptr)) ask_driver(driver->kernel_parameter, handle, sizes);
        discard_driver_log();
    }
    return record_sizes(sizes);
}

}  // namespace

Ref parameter_sizes(HandleInfo& kernel, Word handle) {
    if (const Word known = load(kernel.parameters); known >> 32 == process_generation) return static_cast<Ref>(known);
    const Ref sizes = measure(kernel, is_known_by_name(kernel) ? 0 : handle);
    store(kernel.parameters, Word{process_generation} << 32 | sizes);
    return sizes;
}

Ref parameter_sizes_in_graph(HandleInfo& kernel, Word handle) {
    return is_known_by_name(kernel) ? measure(kernel, handle) : parameter_sizes(kernel, handle);
}

}  // namespace cudiag::shim
