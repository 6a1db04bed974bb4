// What an address belongs to, and what a process holds.
#pragma once

#include "cudiag/evidence/site.hpp"
#include "cudiag/record_memory.hpp"

namespace cudiag {

struct Allocation {
    enum class Ending : std::uint8_t { free, destructor, reset };

    std::uint64_t address = 0, size = 0;
    record::MemoryKind kind = record::MemoryKind::device;
    int device = -1;
    std::optional<Frame> made_at, freed_at;
    bool is_freed = false;         // already, when the pointer was used
    bool is_out_of_reach = false;  // it is another GPU's, and this one was not given access
    bool is_segment = false;       // a framework's allocator hands it out in parts
    Ending ending = Ending::free;
};

struct PointerArgument {
    // How it came to the kernel, the surest sign that the kernel uses it first.
    enum class Route : std::uint8_t {
        parameter,
        capture,  // of a lambda
        member,   // of a struct
        word,     // in a struct whose members are not known, so it may be no pointer at all
    };

    std::string name;  // "argument 2", "the source"
    std::string type;  // empty if not known
    std::uint64_t address = 0;
    std::optional<Allocation> allocation;
    bool is_pageable = false;  // it lies in ordinary host memory
    Route route = Route::parameter;
    std::uint64_t element_bytes = 0;   // if the debug information tells
    std::string variable;              // the global or static one that it points into
    std::uint64_t variable_bytes = 0;  // from the address to its end
    bool is_device_variable = false;   // that is only the host's stand-in for a variable on the GPU
};

struct ScalarArgument {
    std::string name;  // as the source has it; empty if not known
    std::string value;
    std::optional<std::int64_t> integer;
};

// Host code touched the GPU's memory, and the process got SIGSEGV.
struct HostCrash {
    std::uint64_t address = 0;
    record::Access access = record::Access::unknown;
    Site site;
    Allocation allocation;
};

struct Holding {
    std::optional<Frame> place;
    std::uint64_t bytes = 0, count = 0;
};

// One process's memory on one GPU.
struct Holdings {
    std::uint64_t bytes = 0;
    std::vector<Holding> largest;  // by line, the largest first
    bool is_complete = true;       // else there were more allocations than the record holds
};

}  // namespace cudiag
