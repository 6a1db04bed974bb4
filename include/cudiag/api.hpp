// The words about CUDA that the shim and the analyzers share.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

namespace cudiag {

enum class Library : std::uint8_t { driver, runtime, cublas, cublaslt, cudnn, nccl };
enum class Mode : std::uint8_t { sync, async, off };

// Status codes that the driver and the runtime number alike.
namespace status {
constexpr int invalid_value = 1;
constexpr int out_of_memory = 2;
constexpr int not_initialised = 3;
constexpr int unloading = 4;
constexpr int stub_library = 34;
constexpr int insufficient_driver = 35;
constexpr int unavailable = 46;
constexpr int invalid_device_function = 98;
constexpr int no_device = 100;
constexpr int invalid_device = 101;
constexpr int no_kernel_image = 209;
constexpr int not_found = 500;
constexpr int not_ready = 600;
constexpr int illegal_address = 700;
constexpr int device_assert = 710;
constexpr int unknown = 999;
}  // namespace status

constexpr bool uses_cuda_codes(Library library) { return library == Library::driver || library == Library::runtime; }

constexpr bool is_capture_error(int code) { return code >= 900 && code <= 908; }

// ncclDevKernel_*, ncclSymkDevKernel_* and the older ncclKernel_*, mangled or not.
constexpr bool is_collective(std::string_view kernel) {
    const std::size_t start = kernel.find("nccl");
    return start != std::string_view::npos && kernel.find("Kernel", start) < kernel.find('_', start);
}

// Copies and fills go by the names of their functions.
constexpr bool is_copy(std::string_view work) {
    return work.starts_with("cuMemcpy") || work.starts_with("cuMemset") || work.starts_with("cudaMemcpy") ||
           work.starts_with("cudaMemset");
}

// These repeat the status of an earlier call.
constexpr bool is_check(std::string_view function) {
    return function == "cudaGetLastError" || function == "cudaPeekAtLastError";
}

// Whether it computes or copies. The rest manage a handle and its settings.
constexpr bool is_cublas_work(std::string_view function) {
    const auto is_one_of = [&](std::initializer_list<std::string_view> families) {
        return std::ranges::any_of(families, [&](std::string_view family) { return function.starts_with(family); });
    };
    return is_one_of({"cublasSetMatrix", "cublasSetVector", "cublasGetMatrix", "cublasGetVector"}) ||
           !is_one_of({"cublasGet", "cublasSet", "cublasCreate", "cublasDestroy", "cublasLogger"});
}

// A copy, a fill or one of cuBLAS's routines, turned down for an argument.
constexpr bool is_refused_for_argument(Library library, std::string_view function, int code) {
    if (uses_cuda_codes(library)) {
        constexpr int pitch = 12, symbol = 13, host_pointer = 16, device_pointer = 17, direction = 21, handle = 400;
        return is_copy(function) &&
               (code == status::invalid_value || code == pitch || code == symbol || code == host_pointer ||
                code == device_pointer || code == direction || code == handle);
    }
    constexpr int cublas_invalid_value = 7;
    if (library == Library::cublaslt) return code == cublas_invalid_value && function == "cublasLtMatmul";
    return library == Library::cublas && code == cublas_invalid_value && is_cublas_work(function);
}

// After one of these, all work in the context fails until the process restarts.
constexpr bool is_sticky(int code) {
    switch (code) {
        case 214:  // uncorrectable ECC error
        case 220:  // uncorrectable NVLink error
        case 226:  // contained error
        case 700:  // illegal address
        case 702:  // launch timeout
        case 710:  // assert
        case 714:  // hardware stack error
        case 715:  // illegal instruction
        case 716:  // misaligned address
        case 717:  // invalid address space
        case 718:  // invalid program counter
        case 719:  // launch failure
        case 721:  // tensor memory leak
        case 810:  // MPS client terminated
        case 911:  // external device
            return true;
        default: return false;
    }
}

}  // namespace cudiag
