// A module's code as a core dump holds it: with addresses, and with its debug sections relocated.
#pragma once

#include <optional>

#include "driver/modules.hpp"

namespace sim {

constexpr std::uint64_t instruction_size = 16;

class LoadedCode {
public:
    // The simulator compiles no PTX, so such a module gets code that only stores and exits, with no line table.
    LoadedCode(const Module& module, std::uint64_t address);

    const std::string& bytes() const { return elf_; }

    struct Place {
        std::uint64_t address;
        std::optional<std::uint64_t> return_address;  // in the kernel, if the place is in a function that it calls
    };

    std::uint64_t entry_of(const std::string& kernel) const;
    // Each is the first of its kind in the kernel's code, or else the kernel's entry.
    Place global_access_in(const std::string& kernel) const;
    Place call_of_driver_in(const std::string& kernel) const;

private:
    void relocate(std::uint64_t address);
    std::optional<Place> find(const std::string& kernel, std::initializer_list<unsigned> opcodes) const;

    std::string elf_;
};

}  // namespace sim
