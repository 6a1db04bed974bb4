// Programs that look CUDA up by hand get a hook in place of each answer.
#include "driver/api.hpp"
#include "failures/loader_failures.hpp"
#include "hooks/bindings.hpp"
#include "loader/libc.hpp"
#include "loader/loader.hpp"

namespace cudiag::shim {
namespace {

void* dlsym_and_wrap(void* handle, const char* name) {
    void* found = real_dlsym.get()(handle, name);
    if (found == nullptr) return nullptr;
    const KeepErrno keep_errno;
    const Function& function = *find_function(name);
    if (function.library == Library::driver) note_driver_address(found);
    return hook_for(function, found, {.per_thread_stream = function.has_per_thread_suffix()});
}

unsigned long long objects_unloaded() {
    unsigned long long count = 0;
    for_each_loaded([&](const dl_phdr_info& object) {
        count = object.dlpi_subs;
        return true;
    });
    return count;
}

}  // namespace

extern "C" __attribute__((no_sanitize("address", "thread", "undefined"))) void* cudiag_choose_dlsym(void* handle,
                                                                                                    const char* name) {
    const bool may_be_watched = (name[0] == 'c' && name[1] == 'u') || (name[0] == 'n' && name[1] == 'c');
    // RTLD_NEXT comes from another interposer, and a miss in the global scope may be a hit in the caller's.
    if (may_be_watched && handle != RTLD_NEXT && find_function(name) != nullptr &&
        (handle != RTLD_DEFAULT || real_dlsym.get()(handle, name) != nullptr)) {
        return reinterpret_cast<void*>(&dlsym_and_wrap);
    }
    return reinterpret_cast<void*>(real_dlsym.get());
}

extern "C" [[gnu::visibility("default")]] char* dlerror() noexcept {
    char* message = real_dlerror.get()();
    if (is_stand_in(message)) return saved_loader_message();
    // Recording uses the loader, which frees its own copy.
    char* copy = message != nullptr && is_about_cuda_library(message) ? strdup(message) : nullptr;
    if (copy == nullptr) return message;
    record_loader_failure(copy);
    save_loader_message(copy);
    return copy;
}

extern "C" [[gnu::visibility("default")]] int dlclose(void* handle) noexcept {
    const unsigned long long before = objects_unloaded();
    const int result = real_dlclose.get()(handle);
    if (objects_unloaded() != before) {
        forget_export_targets();
        forget_driver_api();
    }
    return result;
}

// Programs find a library's folder by asking where one of its functions lies.
extern "C" [[gnu::visibility("default")]] int dladdr(const void* address, Dl_info* info) noexcept {
    const void* target = is_inside_shim(address) ? target_of_hook(address, __builtin_return_address(0)) : nullptr;
    return real_dladdr.get()(target != nullptr ? target : address, info);
}

}  // namespace cudiag::shim
