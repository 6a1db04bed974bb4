// What the driver and the libraries say about a failure, beyond its status.
#pragma once

#include "calls/call.hpp"

namespace cudiag::shim {

void listen_to_driver_log();

// Drops what the driver has logged on this thread, such as its answers to the shim's own calls.
void discard_driver_log();

// The text for the call that has just failed on this thread. `target` is its real function, if known.
record::Ref take_error_text(Library library, int status, const void* target);

void on_cudnn_last_error(Call& call);

// cuDNN tries engines until one is supported, so these are routine.
constexpr bool is_cudnn_not_supported(Library library, int status) {
    return library == Library::cudnn && status / 1000 == 3;
}

}  // namespace cudiag::shim
