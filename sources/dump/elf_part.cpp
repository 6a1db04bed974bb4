#include "sources/dump/elf_part.hpp"

namespace cudiag {
namespace {

constexpr std::uint64_t most_sections = 1 << 25;
constexpr std::uint64_t largest_entry = 512;
constexpr std::uint64_t largest_contents = 256 << 20;

}  // namespace

ElfPart::ElfPart(const BinaryFile& file, std::uint64_t start, std::uint64_t size)
    : file_(&file), start_(start), size_(size) {
    require(0, sizeof(Elf64_Ehdr));
    const auto header = file.read<Elf64_Ehdr>(start);
    if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        header.e_shoff == 0 || header.e_shentsize != sizeof(Elf64_Shdr))
        throw UserError("it is damaged or unfinished: it has no table of sections");
    headers_ = {.sh_offset = header.e_shoff, .sh_size = sizeof(Elf64_Shdr), .sh_entsize = sizeof(Elf64_Shdr)};
    const Elf64_Shdr overflow = section(0);  // it holds the numbers that the header has no room for
    const std::uint64_t count = header.e_shnum != 0 ? header.e_shnum : overflow.sh_size;
    if (count > most_sections) throw UserError("it has more sections than cudiag reads (33,554,432)");
    headers_.sh_size = count * sizeof(Elf64_Shdr);
    require(headers_.sh_offset, headers_.sh_size);
    names_ = header.e_shstrndx != SHN_XINDEX ? header.e_shstrndx : overflow.sh_link;
}

ElfPart ElfPart::within(const Elf64_Shdr& section) const {
    require(section.sh_offset, section.sh_size);
    return {*file_, start_ + section.sh_offset, section.sh_size};
}

Elf64_Shdr ElfPart::section(std::uint64_t index) const { return entry<Elf64_Shdr>(headers_, index); }

void ElfPart::for_each_section(const std::function<void(std::uint32_t, const Elf64_Shdr&)>& visit) const {
    constexpr std::uint64_t at_once = 1024;
    for (std::uint32_t index = 0; index * sizeof(Elf64_Shdr) < headers_.sh_size;) {
        for (const Elf64_Shdr& one : entries<Elf64_Shdr>(headers_, index, at_once)) visit(index++, one);
    }
}

std::string ElfPart::contents(const Elf64_Shdr& section) const {
    if (section.sh_size > largest_contents) throw UserError("one of its tables has more than 256 MiB");
    return read(section.sh_offset, section.sh_size);
}

void ElfPart::require(std::uint64_t offset, std::uint64_t size) const {
    if (offset <= size_ && size <= size_ - offset) return;
    if (start_ == 0) file_->require(offset, size);
    throw UserError("it is damaged: a part of its code lies beyond that code's end");
}

std::string ElfPart::read(std::uint64_t offset, std::uint64_t size) const {
    require(offset, size);
    return file_->read_up_to(start_ + offset, size);
}

std::string ElfPart::bytes_of_entries(const Elf64_Shdr& table, std::uint64_t first, std::uint64_t most) const {
    if (table.sh_size == 0) return "";
    if (table.sh_entsize == 0 || table.sh_entsize > largest_entry)
        throw UserError("it is damaged: a table's entries have an impossible size");
    require(table.sh_offset, table.sh_size);
    const std::uint64_t count = table.sh_size / table.sh_entsize;
    if (first >= count) return "";
    return read(table.sh_offset + first * table.sh_entsize, std::min(most, count - first) * table.sh_entsize);
}

std::string text_at(std::string_view strings, std::uint64_t offset) {
    constexpr std::size_t longest = 64 << 10;
    const std::string_view rest = strings.substr(std::min<std::uint64_t>(offset, strings.size()), longest);
    return std::string(rest.substr(0, rest.find('\0')));
}

}  // namespace cudiag
