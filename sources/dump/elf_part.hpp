// An ELF file that fills a range of another, read in small pieces and trusted in none. libelf would hold all of a
// dump's section headers in memory, and there are several for each thread on the GPU.
#pragma once

#include <elf.h>

#include <cstring>
#include <functional>

#include "sources/binary/binary_file.hpp"

namespace cudiag {

// All members throw UserError.
class ElfPart {
public:
    ElfPart(const BinaryFile& file, std::uint64_t start, std::uint64_t size);

    // The ELF file that one of its sections holds.
    ElfPart within(const Elf64_Shdr& section) const;

    Elf64_Shdr section(std::uint64_t index) const;
    void for_each_section(const std::function<void(std::uint32_t, const Elf64_Shdr&)>& visit) const;
    Elf64_Shdr table_of_names() const { return section(names_); }

    // Refuses a section of more than 256 MiB.
    std::string contents(const Elf64_Shdr& section) const;

    // At most `most` of a table's entries. Those of another release may have fewer or more members than `Entry`.
    template <typename Entry>
    std::vector<Entry> entries(const Elf64_Shdr& table, std::uint64_t first, std::uint64_t most) const {
        const std::string bytes = bytes_of_entries(table, first, most);
        std::vector<Entry> found(bytes.empty() ? 0 : bytes.size() / table.sh_entsize);
        for (std::size_t at = 0; at < found.size(); ++at)
            std::memcpy(&found[at], &bytes[at * table.sh_entsize], std::min(table.sh_entsize, sizeof(Entry)));
        return found;
    }

    template <typename Entry>
    Entry entry(const Elf64_Shdr& table, std::uint64_t index) const {
        const std::vector<Entry> found = entries<Entry>(table, index, 1);
        if (found.empty()) throw UserError("it is damaged: a table refers to an entry that is not there");
        return found.front();
    }

private:
    void require(std::uint64_t offset, std::uint64_t size) const;
    std::string read(std::uint64_t offset, std::uint64_t size) const;
    std::string bytes_of_entries(const Elf64_Shdr& table, std::uint64_t first, std::uint64_t most) const;

    const BinaryFile* file_;
    std::uint64_t start_, size_;
    Elf64_Shdr headers_{};  // the table of sections, as if it were one
    std::uint32_t names_ = 0;
};

// The text at an offset in a table of strings; empty beyond its end.
std::string text_at(std::string_view strings, std::uint64_t offset);

}  // namespace cudiag
