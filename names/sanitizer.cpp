#include "names/sanitizer.hpp"

#include "names/symbols.hpp"
#include "support/text/pattern.hpp"

namespace cudiag {

// It matches mangled names, which hold each identifier as it is. Hundreds of kernels share a library's launcher, and
// differ in the operation that is among its template arguments.
std::string sanitizer_filter(const Kernel& kernel) {
    static const Pattern launcher(
        R"(\w*(?:elementwise_kernel|reduce_kernel|multi_tensor_apply_kernel)\w*|Kernel2?|(?:device_|static_)?kernel)");
    static const Pattern long_word(R"([A-Za-z_]\w{6,})");
    static const Pattern plumbing(
        R"(anonymous|namespace|operator|unsigned|cutlass|BFloat16|ReduceOp|gpu_\w+|\w*naryFunctor|BinaryFunctor|\w*_internal)"
        R"(|func_wrapper_t|TensorIterator\w*|TensorListMetadata|\w*OffsetCalculator|(?:Load|Store)With\w+|\w+OpFunctor)");
    const std::string signature = demangle(kernel.mangled), name = base_name(signature);
    const std::size_t arguments = signature.find(name + "<");
    if (name.empty()) return "kns=" + base_name(kernel.name);
    if (!launcher.is_all_of(name) || arguments == std::string::npos) return "kns=" + name;
    std::string operation;
    long_word.for_each(std::string_view(signature).substr(arguments), [&](const Pattern::Groups& match) {
        const bool is_own = !launcher.is_all_of(match[0]) && !plumbing.is_all_of(match[0]);
        if (operation.empty() && is_own && contains(kernel.mangled, match[0])) operation = match[0];
    });
    return operation.empty() ? "kne=" + kernel.mangled : "kns=" + operation;
}

}  // namespace cudiag
