// The shim's own use of the dynamic loader.
#pragma once

#include <dlfcn.h>
#include <link.h>

#include "base/support.hpp"

namespace cudiag::shim {

// Any loader call discards the message that dlerror() has waiting for the program. Make them through
// this object, which puts the message back.
class Loader : Pinned {
public:
    Loader();
    ~Loader();

    void* open(const char* file, int flags) const;
    void close(void* handle) const;
    void* symbol(void* handle, const char* name) const;
    void* symbol(void* handle, const char* name, const char* version) const;

    template <typename Pointer>
    void bind(Pointer& pointer, void* handle, const char* name) const {
        pointer = reinterpret_cast<Pointer>(symbol(handle, name));
    }

private:
    bool message_was_waiting_ = false;
};

// For dlerror(): whether the loader's message only stands in for the saved one.
bool is_stand_in(const char* message);
char* saved_loader_message();
void save_loader_message(char* copy);  // which it then owns

// Calls `visit(object)` for each loaded file, under the loader's lock, until it returns true.
template <typename Visit>
void for_each_loaded(Visit visit) {
    const auto step = [](dl_phdr_info* object, std::size_t, void* data) {
        return (*static_cast<Visit*>(data))(*object) ? 1 : 0;
    };
    dl_iterate_phdr(step, &visit);
}

// Part of the key of whatever is remembered by an address in a library.
inline constinit Word unload_count = 0;

const char* file_containing(const void* address);
bool is_inside_shim(const void* address);

}  // namespace cudiag::shim
