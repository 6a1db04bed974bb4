// Builds an ELF file that has only sections.
#pragma once

#include <elf.h>

#include <string>
#include <vector>

namespace sim {

template <typename T>
std::string bytes_of(const T& value, std::size_t size = sizeof(T)) {
    return {reinterpret_cast<const char*>(&value), size};
}

class ElfWriter {
public:
    static constexpr std::uint32_t strings = 2;  // the number of .strtab

    // Returns the section's number.
    std::uint32_t add(const std::string& name, Elf64_Shdr header, const std::string& contents);
    // Returns its offset in .strtab.
    std::uint32_t add_string(const std::string& text);

    std::string finish(Elf64_Half type, Elf64_Word flags);

private:
    std::string bytes_ = std::string(sizeof(Elf64_Ehdr), '\0');
    std::string names_{"\0.shstrtab\0.strtab\0", 19}, strings_{"\0", 1};
    std::vector<Elf64_Shdr> sections_{
        {}, {.sh_name = 1, .sh_type = SHT_STRTAB}, {.sh_name = 11, .sh_type = SHT_STRTAB}};
};

}  // namespace sim
