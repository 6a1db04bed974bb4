// The shim's own use of the dynamic loader.
#pragma once

#include <dlfcn.h>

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

const char* file_containing(const void* address);
bool is_inside_shim(const void* address);

}  // namespace cudiag::shim
