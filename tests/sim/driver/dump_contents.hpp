// The bytes of a GPU core dump, laid out as NVIDIA's cudacoredump.h documents. It holds no memory.
#pragma once

#include "driver/modules.hpp"

namespace sim {

struct RunningGrid {
    const Function* function;
    std::array<unsigned, 3> blocks, threads;
};

struct Exception {
    std::uint32_t number;  // a CUDBGException_t
    const char* name;
};

constexpr Exception assertion{12, "CUDBG_EXCEPTION_WARP_ASSERT"};

struct DumpContents {
    std::string bytes;
    std::uint64_t error_address;
    std::size_t multiprocessor;
};

// The last of the grids is the one that faults: in the last warp of its last block.
DumpContents dump_of(const std::vector<RunningGrid>& grids, Exception exception);

}  // namespace sim
