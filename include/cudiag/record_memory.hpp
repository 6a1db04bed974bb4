// The part of the record that says where a kernel's arguments point, and what they hold.
#pragma once

#include <array>

#include "cudiag/record_site.hpp"

namespace cudiag::record {

// A kernel's labels, indices or probabilities, held against their range just before its launch.
struct ValueScan {
    std::uint64_t count, examined, bad_count, first_position;
    std::int64_t first_value;  // the bits of a double, if `is_real`
    std::int64_t smallest, largest, lowest, limit, ignored;
    std::uint64_t nan_count;
    std::uint64_t ascent;   // how many steps of +1 led up to the first bad value
    std::uint32_t operand;  // among the tensors that the kernel checks
    std::uint32_t is_real;
    std::uint64_t address;
    std::uint64_t digest;          // of the values that were examined
    std::uint64_t earlier_checks;  // launches from the same place, with the same limit, that were not seen to fail
};

enum class MemoryKind : std::uint8_t { device, managed, stream_ordered, mapped, pinned };

struct Allocation {
    std::uint64_t address;  // 0 for a free slot
    std::uint64_t size;
    std::uint64_t made, freed;  // values of Memory::events; `freed` is 0 while it lives
    std::uint64_t readers;      // of mapped memory, a bit for each device that was given access
    Site site, free_site;
    std::int8_t device;
    MemoryKind kind;
};

enum class Access : std::uint8_t { unknown, read, write };

// A SIGSEGV at an address of the GPU's.
struct HostCrash {
    std::uint64_t address;  // 0 for none
    Allocation allocation;
    Site site;
    Access access;
};

struct AddressRange {
    std::uint64_t begin, end;
};

// Kept only for a launch that has something to keep.
struct LaunchArguments {
    std::uint64_t launch;         // its number; 0 while the slot is being written
    std::uint64_t memory_events;  // when it was made
    std::array<std::uint64_t, 8> pointers;
    Ref message;               // what the kernel prints if its check fails
    std::uint16_t parameters;  // a bit for each parameter that `pointers` holds; 0 for the matrices of cuBLAS
    std::uint8_t pointer_count;
};

// What a process held on one GPU when a call failed.
struct Holdings {
    struct AtSite {
        std::uint64_t bytes, count;
        Site site;
    };
    std::uint64_t bytes;
    std::array<AtSite, 32> largest;
};

struct Memory {
    alignas(64) std::uint64_t events;  // allocations and frees so far
    alignas(64) std::uint64_t free_count;
    std::uint64_t lost_count;             // allocations that found no slot
    std::array<std::uint64_t, 64> peers;  // by device, a bit for each device whose memory it may use
    Ref host_ranges;                      // the AddressRanges of pageable memory, at an illegal access
    std::uint8_t pageable_is_legal;       // the GPU can use such memory, or would not say
    std::array<Allocation, 8192> live;
    std::array<Allocation, 1024> freed;  // the latest
};

}  // namespace cudiag::record
