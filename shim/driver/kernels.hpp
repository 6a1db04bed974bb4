// Follows kernels from their fat binary to the handle that launches them.
#pragma once

#include "calls/call.hpp"
#include "driver/handles.hpp"

namespace cudiag::shim {

void on_register_fat_binary(Call& call);
void on_register_function(Call& call);
void on_load_image(Call& call);          // (result, image, ...)
void on_get_kernel_by_name(Call& call);  // (result, module, name)
void on_convert_handle(Call& call);      // (result, handle)

// Null if neither the hooks nor, for a driver handle, the driver know its name.
HandleInfo* find_kernel(Word handle, Library library);

// For work that has a name and no handle, such as a cuBLAS call.
HandleInfo* kernel_named(const char* name);

// Puts its name in the record, and works out what follows from it. 0 if there is no room.
record::Ref record_name(HandleInfo& kernel);

// The same, and notes that the call is about it.
void attribute_to_kernel(CallFacts& facts, HandleInfo* kernel);

// With lazy loading, the first call that touches a kernel is the one that finds no code for the GPU.
template <std::size_t KernelArgument>
void on_use_kernel(Call& call) {
    if (!call.forward())
        attribute_to_kernel(call.facts(), find_kernel(call.argument(KernelArgument), Library::runtime));
}

}  // namespace cudiag::shim
