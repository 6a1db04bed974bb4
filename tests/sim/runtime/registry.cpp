// Registered kernels and variables. Their code is loaded into each context at first use, and again after a reset.
#include "runtime/registry.hpp"

#include <map>
#include <memory>
#include <mutex>
#include <unordered_map>

struct CUlib_st;  // new in CUDA 12

namespace sim {

struct FatBinary {
    const void* image;
    std::map<std::uint64_t, CUmodule> modules;  // by the context's id
    CUlib_st* library = nullptr;
    std::vector<std::pair<void**, const char*>> managed;  // the host's pointer to each, and its name
};

struct Kernel {
    FatBinary* binary;  // null for a kernel of a library that the program loaded
    const char* name;
    const void* handle;
    std::map<std::uint64_t, CUfunction> functions;
};

namespace {

struct Variable {
    FatBinary* binary;
    const char* name;
};

struct Registry {
    std::mutex lock;
    std::unordered_map<const void*, std::shared_ptr<Kernel>> kernels;  // by host function, and by cudaKernel_t
    std::unordered_map<CUfunction, const void*> handles;
    std::unordered_map<const void*, Variable> variables;
};

Registry& registry() {
    static Registry& all = *new Registry;
    return all;
}

CUmodule module_of(FatBinary& binary) {
    CUmodule& module = binary.modules[current_context().id];
    if (module != nullptr) return module;
    const CUresult status = DRIVER(cuModuleLoadData)(&module, binary.image);
    if (status == CUDA_ERROR_NO_BINARY_FOR_GPU && has_quirk("invalid-device-function"))
        check(cudaErrorInvalidDeviceFunction);
    check(status);
    return module;
}

std::pair<CUdeviceptr, std::size_t> locate(const void* symbol) {
    const std::lock_guard guard(registry().lock);
    const auto found = registry().variables.find(symbol);
    if (found == registry().variables.end()) throw Failure{cudaErrorInvalidSymbol};
    FatBinary& binary = *found->second.binary;
    std::pair<CUdeviceptr, std::size_t> range;
    check(DRIVER(cuModuleGetGlobal)(&range.first, &range.second, module_of(binary), found->second.name));
    // A managed variable has one address for all contexts.
    const auto is_it = [&](const auto& managed) { return *managed.first == symbol; };
    if (std::ranges::any_of(binary.managed, is_it)) range.first = address_of(symbol);
    return range;
}

void bind_managed_variables(FatBinary& binary) {
    const std::lock_guard guard(registry().lock);
    for (const auto& [pointer, name] : binary.managed) {
        if (*pointer != nullptr) continue;
        check(DRIVER(cuModuleGetGlobal)(as<CUdeviceptr>(pointer), nullptr, module_of(binary), name));
        registry().variables[*pointer] = {&binary, name};
    }
}

}  // namespace

Kernel* find_kernel(const void* handle) {
    const std::lock_guard guard(registry().lock);
    const auto found = registry().kernels.find(handle);
    return found != registry().kernels.end() ? found->second.get() : nullptr;
}

const char* name_of(const Kernel* kernel) { return kernel != nullptr ? kernel->name : nullptr; }

CUfunction load(Kernel* kernel) {
    if (kernel == nullptr) throw Failure{cudaErrorInvalidDeviceFunction};
    const std::lock_guard guard(registry().lock);
    CUfunction& function = kernel->functions[current_context().id];
    if (function != nullptr) return function;
    if (kernel->binary != nullptr)
        check(DRIVER(cuModuleGetFunction)(&function, module_of(*kernel->binary), kernel->name));
#if CUDART_VERSION >= 12000
    if (kernel->binary == nullptr)
        check(DRIVER(cuKernelGetFunction)(&function, static_cast<CUkernel>(const_cast<void*>(kernel->handle))));
#endif
    registry().handles[function] = kernel->handle;
    return function;
}

CUfunction function_for(const void* kernel) { return load(find_kernel(kernel)); }

const void* kernel_for(CUfunction function) {
    const std::lock_guard guard(registry().lock);
    if (!registry().handles.contains(function)) check(cudaErrorInvalidDeviceFunction);
    return registry().handles.at(function);
}

void* address_in_symbol(const void* symbol, std::size_t offset, std::size_t size) {
    const auto [address, whole] = locate(symbol);
    if (offset > whole || size > whole - offset) check(cudaErrorInvalidValue);
    return reinterpret_cast<void*>(address + offset);
}

}  // namespace sim

using namespace sim;

// NOLINTBEGIN(bugprone-reserved-identifier): nvcc chose these names
extern "C" {

void** __cudaRegisterFatBinary(void* image) { return as<void*>(new FatBinary{image}); }

void __cudaRegisterFunction(void** binary, const char* host_function, char*, const char* name, int, void*, void*, void*,
                            void*, int*) {
    const std::lock_guard guard(registry().lock);
    registry().kernels[host_function] = std::make_shared<Kernel>(Kernel{as<FatBinary>(binary), name, host_function});
}

void __cudaRegisterVar(void** binary, const char* host_variable, char*, const char* name) {
    const std::lock_guard guard(registry().lock);
    registry().variables[host_variable] = {as<FatBinary>(binary), name};
}

void __cudaRegisterManagedVar(void** binary, void** pointer, char*, const char* name) {
    const std::lock_guard guard(registry().lock);
    *pointer = nullptr;
    as<FatBinary>(binary)->managed.emplace_back(pointer, name);
}

void __cudaRegisterFatBinaryEnd() {}
void __cudaUnregisterFatBinary() {}

// Before the host first touches a managed variable.
char __cudaInitModule(void** binary) {
    const auto bind = [&] { bind_managed_variables(*as<FatBinary>(binary)); };
    return static_cast<char>(as<FatBinary>(binary)->managed.empty() ||
                             call({__func__, Needs::context}, bind) == cudaSuccess);
}

cudaError_t __cudaGetKernel(void** handle, const void* host_function) {
    const std::lock_guard guard(registry().lock);
    const auto found = registry().kernels.find(host_function);
    if (found == registry().kernels.end()) return cudaErrorInvalidDeviceFunction;
    const std::shared_ptr<Kernel> kernel = found->second;
    *handle = kernel.get();
    registry().kernels[*handle] = kernel;
    return cudaSuccess;
}
// NOLINTEND(bugprone-reserved-identifier)

cudaError_t cudaGetFuncBySymbol(cudaFunction_t* function, const void* kernel) {
    WITH_CONTEXT({ *function = function_for(kernel); });
}

cudaError_t cudaGetSymbolAddress(void** pointer, const void* symbol) {
    WITH_CONTEXT({ *pointer = address_in_symbol(symbol, 0, 0); });
}

cudaError_t cudaGetSymbolSize(std::size_t* size, const void* symbol) {
    WITH_CONTEXT({ *size = locate(symbol).second; });
}

#if CUDART_VERSION >= 12080
cudaError_t cudaGetKernel(cudaKernel_t* handle, const void* host_function) {
    WITH_CONTEXT({
        const Kernel* kernel = find_kernel(host_function);
        if (kernel == nullptr || kernel->binary == nullptr) throw Failure{cudaErrorInvalidDeviceFunction};
        const std::lock_guard guard(registry().lock);
        CUlibrary& library = kernel->binary->library;
        if (library == nullptr)
            check(DRIVER(cuLibraryLoadData)(&library, kernel->binary->image, nullptr, nullptr, 0, nullptr, nullptr, 0));
        check(DRIVER(cuLibraryGetKernel)(handle, library, kernel->name));
        const std::shared_ptr<Kernel> same = registry().kernels.at(host_function);
        registry().kernels[*handle] = same;
    });
}

cudaError_t cudaLibraryLoadData(cudaLibrary_t* library, const void* image, cudaJitOption*, void**, unsigned,
                                cudaLibraryOption*, void**, unsigned) {
    FORWARD(cuLibraryLoadData, library, image, nullptr, nullptr, 0, nullptr, nullptr, 0);
}

cudaError_t cudaLibraryLoadFromFile(cudaLibrary_t* library, const char* path, cudaJitOption*, void**, unsigned,
                                    cudaLibraryOption*, void**, unsigned) {
    FORWARD(cuLibraryLoadFromFile, library, path, nullptr, nullptr, 0, nullptr, nullptr, 0);
}

cudaError_t cudaLibraryUnload(cudaLibrary_t library) { FORWARD(cuLibraryUnload, library); }

cudaError_t cudaLibraryGetKernel(cudaKernel_t* handle, cudaLibrary_t library, const char* name) {
    WITH_CONTEXT({
        check(DRIVER(cuLibraryGetKernel)(handle, library, name));
        check(DRIVER(cuKernelGetName)(&name, *handle));
        const std::lock_guard guard(registry().lock);
        registry().kernels.try_emplace(*handle, std::make_shared<Kernel>(Kernel{nullptr, name, *handle}));
    });
}
#endif
}
