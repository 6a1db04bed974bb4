#include "driver/loaded_code.hpp"

#include "driver/code_formats.hpp"
#include "driver/elf_writer.hpp"

namespace sim {
namespace {

// The low nine bits of an instruction from sm_70 on, as nvdisasm shows them.
enum Opcode : std::uint16_t {
    call_absolute = 0x143,
    call_relative = 0x144,
    ld = 0x180,
    ldg = 0x181,
    st = 0x185,
    stg = 0x186,
    atom = 0x18a,
    red = 0x18e,
    atomg_float = 0x1a3,
    red_float = 0x1a6,
    atomg = 0x1a8,
    atomg_cas = 0x1a9,
    ldgsts = 0x1ae,
};

std::string code_for_ptx(const Module& module) {
    constexpr std::array<std::uint64_t, 4> store_and_exit{0x0000000502007986, 0x000fe2000c101904, 0x000000000000794d,
                                                          0x000fea0003800000};
    constexpr unsigned char entry_flag = 0x10;
    constexpr Elf64_Word is_64_bit = 0x500;
    ElfWriter elf;
    std::string symbols = bytes_of(Elf64_Sym{});
    for (const auto& [name, function] : module.functions) {
        const auto code = elf.add(".text." + name, {.sh_type = SHT_PROGBITS, .sh_flags = SHF_ALLOC | SHF_EXECINSTR},
                                  bytes_of(store_and_exit));
        symbols += bytes_of(Elf64_Sym{elf.add_string(name), ELF64_ST_INFO(STB_GLOBAL, STT_FUNC), entry_flag,
                                      static_cast<Elf64_Section>(code), 0, sizeof store_and_exit});
    }
    elf.add(".symtab",
            {.sh_type = SHT_SYMTAB, .sh_link = ElfWriter::strings, .sh_info = 1, .sh_entsize = sizeof(Elf64_Sym)},
            symbols);
    const auto arch = static_cast<Elf64_Word>(module.context->device->gpu.arch);
    return elf.finish(ET_EXEC, arch << 16 | is_64_bit | arch);
}

template <typename T>
void overwrite(std::string& bytes, std::size_t offset, const T& value) {
    bytes.replace(offset, sizeof value, bytes_of(value));
}

}  // namespace

LoadedCode::LoadedCode(const Module& module, std::uint64_t address) : elf_(module.image.cubin()) {
    if (elf_.empty()) elf_ = code_for_ptx(module);
    relocate(address);
}

void LoadedCode::relocate(std::uint64_t address) {
    auto header = read<Elf64_Ehdr>(elf_.data());
    header.e_phoff = header.e_phnum = 0;  // they would name the old addresses
    overwrite(elf_, 0, header);
    std::vector<Elf64_Shdr> sections;
    for (std::size_t index = 0; index < header.e_shnum; ++index) {
        Elf64_Shdr& section = sections.emplace_back(cubin::section_at(elf_.data(), index));
        if ((section.sh_flags & SHF_EXECINSTR) == 0) continue;
        section.sh_addr = address;
        address += round_up(section.sh_size, 128);
        overwrite(elf_, header.e_shoff + index * sizeof section, section);
    }
    const Elf64_Shdr symbols = cubin::find_section(elf_.data(), ".symtab").value_or(Elf64_Shdr{});
    for (std::size_t at = symbols.sh_offset; at < symbols.sh_offset + symbols.sh_size; at += sizeof(Elf64_Sym)) {
        auto symbol = read<Elf64_Sym>(elf_.data(), at);
        if (symbol.st_shndx < sections.size()) symbol.st_value += sections[symbol.st_shndx].sh_addr;
        overwrite(elf_, at, symbol);
    }
    for (const Elf64_Shdr& table : sections) {
        constexpr std::uint32_t whole_address = 2;
        const bool has_addends = table.sh_type == SHT_RELA;
        if ((!has_addends && table.sh_type != SHT_REL) || (sections.at(table.sh_info).sh_flags & SHF_ALLOC) != 0)
            continue;
        for (std::size_t at = table.sh_offset; at < table.sh_offset + table.sh_size; at += table.sh_entsize) {
            const auto relocation = read<Elf64_Rel>(elf_.data(), at);
            if (ELF64_R_TYPE(relocation.r_info) != whole_address) continue;
            const std::size_t word = sections.at(table.sh_info).sh_offset + relocation.r_offset;
            const auto symbol =
                read<Elf64_Sym>(elf_.data(), symbols.sh_offset + ELF64_R_SYM(relocation.r_info) * sizeof(Elf64_Sym));
            overwrite(elf_, word,
                      symbol.st_value + read<std::uint64_t>(elf_.data(), has_addends ? at + sizeof relocation : word));
        }
    }
}

std::uint64_t LoadedCode::entry_of(const std::string& kernel) const {
    return cubin::find_section(elf_.data(), ".text." + kernel).value_or(Elf64_Shdr{}).sh_addr;
}

// A function that is not inlined follows its kernel in the same section. The kernel's first call is taken to lead
// there.
std::optional<LoadedCode::Place> LoadedCode::find(const std::string& kernel,
                                                  std::initializer_list<unsigned> opcodes) const {
    constexpr unsigned opcode_bits = 0x1ff;
    const Elf64_Shdr code = cubin::find_section(elf_.data(), ".text." + kernel).value_or(Elf64_Shdr{});
    const Elf64_Shdr symbols = cubin::find_section(elf_.data(), ".symtab").value_or(Elf64_Shdr{});
    std::uint64_t callees = code.sh_addr + code.sh_size;
    for (std::size_t at = symbols.sh_offset; at < symbols.sh_offset + symbols.sh_size; at += sizeof(Elf64_Sym)) {
        const auto symbol = read<Elf64_Sym>(elf_.data(), at);
        if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_value > code.sh_addr)
            callees = std::min(callees, symbol.st_value);
    }
    std::optional<std::uint64_t> after_call;
    for (std::uint64_t address = code.sh_addr; address < code.sh_addr + code.sh_size; address += instruction_size) {
        const unsigned opcode = read<std::uint16_t>(elf_.data(), code.sh_offset + address - code.sh_addr) & opcode_bits;
        if (std::ranges::count(opcodes, opcode) != 0)
            return Place{address, address >= callees ? after_call : std::nullopt};
        if (opcode == call_relative && !after_call) after_call = address + instruction_size;
    }
    return std::nullopt;
}

LoadedCode::Place LoadedCode::global_access_in(const std::string& kernel) const {
    if (const auto place = find(kernel, {ldg, stg, red, red_float, atomg, atomg_float, atomg_cas, ldgsts}))
        return *place;
    return find(kernel, {ld, st, atom}).value_or(Place{entry_of(kernel)});
}

LoadedCode::Place LoadedCode::call_of_driver_in(const std::string& kernel) const {
    return find(kernel, {call_absolute}).value_or(Place{entry_of(kernel)});
}

}  // namespace sim
