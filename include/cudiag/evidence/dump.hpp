// What a GPU core dump shows.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cudiag/evidence/calls.hpp"

namespace cudiag {

// An instruction, and a thread that ran it.
struct DeviceCode {
    std::optional<Frame> place;                // its innermost inlined line; only a function without a line table
    std::vector<Frame> callers;                // inlined or not, innermost first
    std::optional<std::uint64_t> offset;       // in the innermost function that was not inlined
    std::vector<std::uint64_t> block, thread;  // x, y and z; empty if the thread had ended
};

struct DumpedKernel {
    Kernel kernel;  // it has no name if the dump lacks its code
    record::LaunchShape shape{};
    int device = -1;
    std::string gpu;
    DeviceCode code;
};

struct GpuException {
    std::uint32_t number = 0;  // a CUDBGException_t
    DumpedKernel in;
    bool is_precise = false;                 // else the instruction is where the thread stopped, some way after it
    std::uint64_t threads_in_warp = 0;       // that show it
    std::uint64_t warps = 0;                 // of this launch that show one
    std::vector<std::string> other_kernels;  // that show one too
};

struct Dump {
    std::string path;
    bool is_temporary = false;  // cudiag chose its place, and will remove it
    std::optional<GpuException> exception;
    std::vector<DumpedKernel> running;  // only if there is no exception
};

}  // namespace cudiag
