// A module's code as a dump holds it, with the addresses that it was loaded at.
#pragma once

#include "sources/dump/elf_part.hpp"
#include "sources/dump/line_table.hpp"

namespace cudiag {

struct Instruction {
    std::string function;      // mangled
    std::uint64_t offset = 0;  // in that function
    std::string kernel;        // mangled; empty in a function that was compiled apart from its kernels
    std::vector<SourceLine> lines;
};

// All members throw UserError.
class Cubin {
public:
    // This reads only the section headers.
    static bool holds(const ElfPart& image, std::uint64_t address);

    explicit Cubin(const ElfPart& image);

    // It is empty if no function lies there.
    Instruction at(std::uint64_t address) const;

private:
    struct Symbol {
        std::uint64_t address, size;
        std::uint32_t name;
        bool is_function, is_kernel;
    };

    void read_symbols(const ElfPart& image, const std::vector<Elf64_Shdr>& sections, const Elf64_Shdr& table);
    void read_relocations(const ElfPart& image, const Elf64_Shdr& table);

    std::vector<Symbol> symbols_;
    std::string names_;
    LineTable lines_;
};

}  // namespace cudiag
