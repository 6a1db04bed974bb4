#include "sources/dump/cubin.hpp"

#include <map>

namespace cudiag {
namespace {

constexpr std::uint64_t most_elf_entries = 1 << 20;  // sections, symbols or relocations

// A function that lies within its kernel's code is called $KERNEL$FUNCTION.
std::string own_name(const std::string& symbol) {
    const std::size_t second = symbol.find('$', 1);
    return symbol.starts_with('$') && second != std::string::npos ? symbol.substr(second + 1) : symbol;
}

}  // namespace

bool Cubin::holds(const ElfPart& image, std::uint64_t address) {
    bool is_held = false;
    image.for_each_section([&](std::uint32_t, const Elf64_Shdr& section) {
        is_held = is_held || ((section.sh_flags & SHF_EXECINSTR) != 0 && address - section.sh_addr < section.sh_size);
    });
    return is_held;
}

Cubin::Cubin(const ElfPart& image) {
    const std::string section_names = image.contents(image.table_of_names());
    std::vector<Elf64_Shdr> sections;
    std::map<std::string_view, Elf64_Shdr> wanted{
        {".symtab", {}}, {".debug_line", {}}, {".debug_str", {}}, {".rel.debug_line", {}}, {".rela.debug_line", {}}};
    image.for_each_section([&](std::uint32_t index, const Elf64_Shdr& section) {
        constexpr std::size_t longest_wanted = 20;
        if (index >= most_elf_entries || section.sh_name > section_names.size()) return;
        sections.resize(index);
        sections.push_back(section);
        const auto place = wanted.find(text_at(section_names.substr(section.sh_name, longest_wanted), 0));
        if (place != wanted.end()) place->second = section;
    });
    read_symbols(image, sections, wanted.at(".symtab"));
    lines_.program = image.contents(wanted.at(".debug_line"));
    lines_.strings = image.contents(wanted.at(".debug_str"));
    read_relocations(image,
                     wanted.at(wanted.at(".rel.debug_line").sh_size != 0 ? ".rel.debug_line" : ".rela.debug_line"));
}

void Cubin::read_symbols(const ElfPart& image, const std::vector<Elf64_Shdr>& sections, const Elf64_Shdr& table) {
    constexpr unsigned entry_flag = 0x10;
    if (table.sh_link < sections.size() && table.sh_size != 0) names_ = image.contents(sections[table.sh_link]);
    for (const Elf64_Sym& symbol : image.entries<Elf64_Sym>(table, 0, most_elf_entries)) {
        const bool has_section = symbol.st_shndx < std::min<std::size_t>(sections.size(), SHN_LORESERVE);
        const std::uint64_t base = has_section ? sections[symbol.st_shndx].sh_addr : 0;
        symbols_.push_back({symbol.st_value < base ? base + symbol.st_value : symbol.st_value, symbol.st_size,
                            symbol.st_name, ELF64_ST_TYPE(symbol.st_info) == STT_FUNC,
                            (symbol.st_other & entry_flag) != 0});
    }
}

// NVIDIA does not document whether the driver has applied these. A word below its symbol's address is as ptxas left it.
void Cubin::read_relocations(const ElfPart& image, const Elf64_Shdr& table) {
    std::map<std::uint64_t, std::uint64_t> targets;
    for (const Elf64_Rela& relocation : image.entries<Elf64_Rela>(table, 0, most_elf_entries)) {
        if (const std::uint64_t symbol = ELF64_R_SYM(relocation.r_info); symbol < symbols_.size())
            targets[relocation.r_offset] = symbols_[symbol].address + static_cast<std::uint64_t>(relocation.r_addend);
    }
    lines_.relocated = [targets = std::move(targets)](std::uint64_t offset, std::uint64_t word) {
        const auto target = targets.find(offset);
        return target != targets.end() && word < target->second ? target->second + word : word;
    };
}

Instruction Cubin::at(std::uint64_t address) const {
    const Symbol* innermost = nullptr;
    const Symbol* kernel = nullptr;
    for (const Symbol& symbol : symbols_) {
        if (!symbol.is_function || address - symbol.address >= symbol.size) continue;
        if (symbol.is_kernel) kernel = &symbol;
        if (innermost == nullptr || symbol.address > innermost->address) innermost = &symbol;
    }
    if (innermost == nullptr) return {};
    return {own_name(text_at(names_, innermost->name)), address - innermost->address,
            kernel != nullptr ? text_at(names_, kernel->name) : "", lines_at(lines_, address)};
}

}  // namespace cudiag
