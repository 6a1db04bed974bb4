#include "driver/code_formats.hpp"

namespace sim::cubin {
namespace {

enum Attribute : std::uint8_t {
    launch_bound = 0x05,
    required_block = 0x10,
    parameter = 0x17,
    register_count = 0x2f,
    cluster_size = 0x3d,
    explicit_cluster = 0x3e
};

// The payloads of the attributes of one kind in an .nv.info section.
std::vector<const char*> attributes(const char* elf, const std::optional<Elf64_Shdr>& section, Attribute kind) {
    constexpr std::uint8_t sized_attribute = 4;
    std::vector<const char*> found;
    for (std::size_t at = 0; section && at < section->sh_size; at += 4) {
        const char* entry = elf + section->sh_offset + at;
        if (read<std::uint8_t>(entry, 1) == kind) found.push_back(entry + 4);
        if (read<std::uint8_t>(entry) == sized_attribute) at += read<std::uint16_t>(entry, 2);
    }
    return found;
}

}  // namespace

Elf64_Shdr section_at(const char* elf, std::size_t index) {
    return read<Elf64_Shdr>(elf, read<Elf64_Ehdr>(elf).e_shoff + index * sizeof(Elf64_Shdr));
}

std::optional<Elf64_Shdr> find_section(const char* elf, const std::string& name) {
    const auto header = read<Elf64_Ehdr>(elf);
    const char* names = elf + section_at(elf, header.e_shstrndx).sh_offset;
    for (std::size_t index = 0; index < header.e_shnum; ++index) {
        if (name == names + section_at(elf, index).sh_name) return section_at(elf, index);
    }
    return std::nullopt;
}

std::optional<std::vector<Parameter>> parameters(const char* elf, const std::string& kernel) {
    const auto info = find_section(elf, ".nv.info." + kernel);
    if (!info) return std::nullopt;
    std::vector<Parameter> found;
    for (const char* entry : attributes(elf, info, parameter)) {
        const std::size_t ordinal = read<std::uint16_t>(entry, 4);
        found.resize(std::max(found.size(), ordinal + 1));
        found[ordinal] = {read<std::uint16_t>(entry, 6), read<std::uint32_t>(entry, 8) >> 18};
    }
    return found;
}

Resources resources(const char* elf, const std::string& kernel) {
    Resources found;
    if (const auto code = find_section(elf, ".text." + kernel)) {
        const std::uint32_t symbol = code->sh_info & 0xffffff;
        for (const char* entry : attributes(elf, find_section(elf, ".nv.info"), register_count)) {
            if (read<std::uint32_t>(entry) == symbol) found.registers = std::max(read<int>(entry, 4), 1);
        }
    }
    if (const auto shared = find_section(elf, ".nv.shared." + kernel))
        found.shared_bytes = static_cast<int>(shared->sh_size);
    const auto info = find_section(elf, ".nv.info." + kernel);
    for (const Attribute kind : {launch_bound, required_block}) {
        for (const char* entry : attributes(elf, info, kind))
            found.launch_bound = read<int>(entry) * read<int>(entry, 4) * read<int>(entry, 8);
    }
    for (const char* entry : attributes(elf, info, cluster_size)) found.cluster = read<std::array<unsigned, 3>>(entry);
    found.needs_cluster = !attributes(elf, info, explicit_cluster).empty();
    return found;
}

std::optional<Variable> variable(const char* elf, const std::string& name) {
    constexpr int managed_flag = 4;
    const auto table = find_section(elf, ".symtab");
    for (std::size_t at = 0; table && at < table->sh_size; at += sizeof(Elf64_Sym)) {
        const auto symbol = read<Elf64_Sym>(elf, table->sh_offset + at);
        if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC || symbol.st_size == 0 ||
            name != elf + section_at(elf, table->sh_link).sh_offset + symbol.st_name) {
            continue;
        }
        const Elf64_Shdr home = section_at(elf, symbol.st_shndx);
        Variable found{symbol.st_size, (symbol.st_other & managed_flag) != 0};
        if (home.sh_type == SHT_PROGBITS)
            found.initial_bytes.assign(elf + home.sh_offset + symbol.st_value, found.size);
        return found;
    }
    return std::nullopt;
}

}  // namespace sim::cubin
