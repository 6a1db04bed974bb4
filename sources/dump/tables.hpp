// A dump's tables, as NVIDIA's cudacoredump.h documents them. A table's sh_link and sh_info name the entry that it
// belongs to: threads to a warp, warps to a block, blocks to a multiprocessor, and those to a device. Memory is never
// read.
#pragma once

#include <array>
#include <map>
#include <optional>

#include "sources/dump/cubin.hpp"

namespace cudiag::dump {

enum class Kind : std::uint32_t {
    image = SHT_LOUSER + 7,
    calls,
    devices,
    contexts,
    multiprocessors,
    grids,
    blocks,
    warps,
    threads,
    modules,
};

using Triple = std::array<std::uint32_t, 3>;

// Each is the start of an entry. What an older driver does not write is zero.
struct Device {
    std::uint64_t name, type, architecture;
    std::uint32_t ordinal;
};

struct Grid {
    std::uint64_t id, context, function, entry, module, parent, parameters;
    std::uint32_t type, origin, status, registers;
    Triple blocks, threads;
};

struct Multiprocessor {
    std::uint32_t id, padding, exception, has_error_address;
    std::uint64_t error_address;
};

struct Block {
    std::uint64_t grid;
    Triple index;
};

struct Warp {
    std::uint64_t error_address;
    std::uint32_t id, valid_lanes, active_lanes, is_at_breakpoint, has_error_address;
};

struct Thread {
    std::uint64_t address, offset;
    std::uint32_t lane;
    Triple index;
    std::uint32_t exception;
};

struct Call {
    std::uint64_t return_offset, return_address;
    std::uint32_t level;
};

// A warp with threads in it, and what it belongs to.
struct LiveWarp {
    std::uint32_t device;
    Block block;
    Warp warp;
    std::uint32_t table;  // the section of its threads
    std::vector<Thread> threads;
};

// All members throw UserError.
class Tables {
public:
    explicit Tables(const BinaryFile& file);

    void for_each_warp(const std::function<void(const LiveWarp&)>& visit) const;
    // The first with an exception, and its device. It outlasts the warp that raised it.
    std::optional<std::pair<std::uint32_t, Multiprocessor>> faulted_multiprocessor() const;

    Device device(std::uint32_t index) const;
    std::string name_of(const Device& device) const;
    std::optional<Grid> grid(std::uint32_t device, std::uint64_t id) const;
    // Innermost first.
    std::vector<Call> calls(const LiveWarp& warp, std::uint32_t thread) const;

    // It is empty if none of the device's code lies there.
    Instruction instruction(std::uint32_t device, std::uint64_t address);

private:
    using Sections = std::map<std::uint32_t, Elf64_Shdr>;  // by their numbers

    const Sections& all(Kind kind) const { return sections_.at(kind); }
    const Elf64_Shdr& owner(const Elf64_Shdr& table, Kind kind) const;
    bool may_be_on(std::uint32_t device, const Elf64_Shdr& image) const;

    ElfPart elf_;
    std::map<Kind, Sections> sections_;
    std::optional<std::pair<std::uint32_t, Cubin>> last_cubin_;
};

}  // namespace cudiag::dump
