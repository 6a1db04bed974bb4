// The driver functions that the shim calls itself. They are the real ones, so no hook sees these calls.
#pragma once

#include <cuda.h>

#include "base/support.hpp"

namespace cudiag::shim {

// Handles are kept as words. Those under "newer drivers" may be null.
struct DriverApi {
    int (*context)(Word*);
    int (*context_device)(int*);
    int (*query_stream)(Word);
    int (*synchronize_stream)(Word);
    int (*is_capturing)(Word, int*);
    int (*exchange_capture_mode)(int*);
    int (*copy_to_host)(void*, Word, std::size_t, Word);
    int (*memory_info)(std::size_t*, std::size_t*);
    int (*device_count)(int*);
    int (*device)(int*, int);
    int (*device_name)(char*, int, int);
    int (*device_attribute)(int*, int, int);
    int (*device_uuid)(void*, int);
    int (*register_host)(void*, std::size_t, unsigned);
    int (*device_address_of_host)(Word*, void*, unsigned);

    // newer drivers
    int (*capture_info)(Word, int*, Word*, void*, void*, void*);
    int (*write_value)(Word, Word, std::uint32_t, unsigned);
    int (*function_name)(const char**, Word);
    int (*kernel_name)(const char**, Word);
    int (*function_attribute)(int*, int, Word);
    int (*kernel_attribute)(int*, int, Word, int);
    int (*register_log_callback)(CUlogsCallback, void*, void**);

    // Where the driver lacks one of these, it answers "not supported".
    int (*push_context)(Word);
    int (*pop_context)(Word*);
    int (*primary_state)(int, unsigned*, int*);
    int (*retain_primary)(Word*, int);
    int (*release_primary)(int);
    int (*address_range)(Word*, std::size_t*, Word);
    int (*pointer_attribute)(void*, int, Word);
    int (*graph_nodes)(Word, Word*, std::size_t*);
    int (*node_type)(Word, int*);
    int (*kernel_node)(Word, CUDA_KERNEL_NODE_PARAMS*);
    int (*child_graph)(Word, Word*);
    int (*recorded_event)(Word, Word*);
    int (*allocation_node)(Word, CUDA_MEM_ALLOC_NODE_PARAMS*);
};

// Null unless the program has loaded a driver.
const DriverApi* driver_api();

// 0 if this thread has none.
Word current_context();
std::int8_t current_device();

// Makes a context current for the shim's own calls, unless it is already, or is 0.
class InContext : Pinned {
public:
    InContext(Word wanted, Word current)
        : is_pushed_(wanted != current && wanted != 0 && driver_api()->push_context(wanted) == 0) {}
    ~InContext() {
        if (Word popped = 0; is_pushed_) driver_api()->pop_context(&popped);
    }

private:
    bool is_pushed_;
};

// Keeps the shim's own calls from breaking a capture whose beginning no hook saw.
class RelaxedCaptureMode : Pinned {
public:
    explicit RelaxedCaptureMode(const DriverApi& driver)
        : driver_(driver), is_exchanged_(driver.exchange_capture_mode(&mode_) == 0) {}
    ~RelaxedCaptureMode() {
        if (is_exchanged_) driver_.exchange_capture_mode(&mode_);
    }

private:
    const DriverApi& driver_;
    int mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
    bool is_exchanged_;
};

// Remembers which file served as the driver, even if the program unloads it again.
void note_driver_address(const void* function);
void record_driver_identity();

// The newest API version that anything has asked the driver for, or 0.
int newest_api_requested();
void note_api_requested(int version);

void forget_driver_api();

}  // namespace cudiag::shim
