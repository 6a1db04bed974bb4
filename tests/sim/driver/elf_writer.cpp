#include "driver/elf_writer.hpp"

namespace sim {
namespace {

std::size_t append(std::string& bytes, const std::string& more) {
    bytes.resize((bytes.size() + 7) / 8 * 8);
    bytes += more;
    return bytes.size() - more.size();
}

}  // namespace

std::uint32_t ElfWriter::add(const std::string& name, Elf64_Shdr header, const std::string& contents) {
    header.sh_name = static_cast<std::uint32_t>(names_.size());
    names_ += name + '\0';
    header.sh_offset = append(bytes_, contents);
    header.sh_size = contents.size();
    sections_.push_back(header);
    return static_cast<std::uint32_t>(sections_.size() - 1);
}

std::uint32_t ElfWriter::add_string(const std::string& text) {
    strings_ += text + '\0';
    return static_cast<std::uint32_t>(strings_.size() - text.size() - 1);
}

std::string ElfWriter::finish(Elf64_Half type, Elf64_Word flags) {
    constexpr unsigned char cuda_abi = 0x33, abi_version = 7;
    for (const auto& [index, contents] : {std::pair(1U, &names_), std::pair(strings, &strings_)}) {
        sections_[index].sh_offset = append(bytes_, *contents);
        sections_[index].sh_size = contents->size();
    }
    const Elf64_Ehdr header{
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT, cuda_abi, abi_version},
        .e_type = type,
        .e_machine = EM_CUDA,
        .e_version = EV_CURRENT,
        .e_shoff = append(bytes_, bytes_of(sections_[0], sections_.size() * sizeof(Elf64_Shdr))),
        .e_flags = flags,
        .e_ehsize = sizeof(Elf64_Ehdr),
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = static_cast<Elf64_Half>(sections_.size()),
        .e_shstrndx = 1};
    return bytes_.replace(0, sizeof header, bytes_of(header));
}

}  // namespace sim
