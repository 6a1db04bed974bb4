// What is known about CUDA's opaque handles: modules, kernels, graphs, streams, events and library handles.
#pragma once

#include "base/support.hpp"
#include "cudiag/record.hpp"

namespace cudiag::shim {

// What a kernel may be waiting for while it runs, the surest last.
enum class WaitsFor : std::uint8_t { nothing, perhaps_host, host, peers };

// Threads share these, so each member is read with load() and written with store().
struct HandleInfo {
    Word handle;
    const char* name;  // of a kernel
    Word image;        // the fat binary of a module or kernel
    union {
        Word stream;      // of a cuBLAS or cuDNN handle
        Word context;     // of a stream
        Word parameters;  // of a kernel: the record's generation, above the Ref of their sizes
    };
    Word recorded;  // the record's generation, above the Ref of its name or of what a graph holds
    std::uint32_t scan_plan;
    union {
        std::uint16_t pointer_plan;
        bool is_blocking;  // of a stream
    };
    WaitsFor waits_for;
    union {
        bool is_library_kernel;       // a CUkernel and not a CUfunction
        bool is_recorded_unseen;      // of an event
        std::int8_t device_from_one;  // of a stream
    };
};

HandleInfo* find_handle(Word handle);

// The entry for a handle that has just been made, with whatever its address meant before forgotten.
// When the table is crowded, an older handle loses its entry.
HandleInfo& define_handle(Word handle, const char* name = nullptr, Word image = 0);

HandleInfo& find_or_define_handle(Word handle, const char* name = nullptr);

// 0 unless set_recorded() was called in this process.
record::Ref recorded(HandleInfo& info);
void set_recorded(HandleInfo& info, record::Ref ref);

}  // namespace cudiag::shim
