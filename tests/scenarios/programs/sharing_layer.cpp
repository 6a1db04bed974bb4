// A preloaded layer that gives a program a share of the GPU. Like the real ones, it answers dlsym() itself and finds
// libc's by its version, which passes over whatever is preloaded after it.
#include <cuda.h>
#include <dlfcn.h>

#include <string_view>

namespace {

constexpr std::size_t share = std::size_t{1} << 30;

void* libc_dlsym(void* library, const char* name) {
    static const auto real = reinterpret_cast<decltype(&dlsym)>(dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5"));
    return real(library, name);
}

template <typename Function>
Function* in_driver(const char* name) {
    return reinterpret_cast<Function*>(libc_dlsym(dlopen("libcuda.so.1", RTLD_NOW), name));
}

}  // namespace

extern "C" {

CUresult cuMemAlloc(CUdeviceptr* address, std::size_t size) {
    return size > share ? CUDA_ERROR_OUT_OF_MEMORY : in_driver<decltype(cuMemAlloc)>("cuMemAlloc_v2")(address, size);
}

CUresult cuGetProcAddress(const char* name, void** result, int version, cuuint64_t flags,
                          CUdriverProcAddressQueryResult* found) {
    const CUresult status =
        in_driver<decltype(cuGetProcAddress)>("cuGetProcAddress_v2")(name, result, version, flags, found);
    if (name == std::string_view("cuGetProcAddress")) *result = reinterpret_cast<void*>(&cuGetProcAddress);
    if (name == std::string_view("cuMemAlloc")) *result = reinterpret_cast<void*>(&cuMemAlloc);
    return status;
}

void* dlsym(void* library, const char* name) noexcept {
    if (name == std::string_view("cuGetProcAddress_v2")) return reinterpret_cast<void*>(&cuGetProcAddress);
    return libc_dlsym(library, name);
}
}
