// The real versions of the libc functions that the shim also defines.
#pragma once

#include <dlfcn.h>

#include "loader/dynamic_object.hpp"

namespace cudiag::shim {

template <typename Signature>
class LibcFunction {
public:
    constexpr explicit LibcFunction(const char* name, const char* beside = nullptr) : name_(name), beside_(beside) {}

    // Not instrumented: a sanitizer calls dlsym() before it is ready itself.
    __attribute__((no_sanitize("address", "thread", "undefined"))) Signature* get() {
        void* address = __atomic_load_n(&address_, __ATOMIC_RELAXED);
        if (address == nullptr) {
            address = next_definition(name_, beside_);
            __atomic_store_n(&address_, address, __ATOMIC_RELAXED);
        }
        return reinterpret_cast<Signature*>(address);
    }

private:
    const char* name_;
    const char* beside_;
    void* address_ = nullptr;
};

inline constinit LibcFunction<void*(void*, const char*)> real_dlsym("dlsym");
// For the shim's own look-ups. Another preloaded dlsym() may answer them with the shim's hook, which would call itself.
inline constinit LibcFunction<void*(void*, const char*)> glibc_dlsym("dlsym", "dladdr1");
inline constinit LibcFunction<char*()> real_dlerror("dlerror");
inline constinit LibcFunction<int(void*)> real_dlclose("dlclose");
inline constinit LibcFunction<int(const void*, Dl_info*)> real_dladdr("dladdr");
inline constinit LibcFunction<void(int)> real_exit("_exit");

}  // namespace cudiag::shim
