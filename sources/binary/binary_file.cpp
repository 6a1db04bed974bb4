#include "sources/binary/binary_file.hpp"

#include <fmt/format.h>

namespace cudiag {

BinaryFile::BinaryFile(const fs::path& path) : descriptor_(open_to_read(path)) {
    struct stat info {};
    if (!descriptor_.is_open() || fstat(descriptor_.get(), &info) != 0) throw UserError(error_text());
    if (S_ISDIR(info.st_mode)) throw UserError("it is a folder; name the files in it");
    if (!S_ISREG(info.st_mode)) throw UserError("it is a pipe or a device; save it as a file first");
    size_ = static_cast<std::uint64_t>(info.st_size);
}

void BinaryFile::require(std::uint64_t offset, std::uint64_t size) const {
    if (offset <= size_ && size <= size_ - offset) return;
    throw UserError(fmt::format("the file is cut short: it has {} bytes, and describes a part of {} bytes at byte {}",
                                size_, size, offset));
}

void BinaryFile::read_into(void* bytes, std::uint64_t offset, std::size_t size) const {
    require(offset, size);
    if (watcher_) watcher_(offset);
    for (std::size_t done = 0; done < size;) {
        const ssize_t count =
            pread(descriptor_.get(), static_cast<char*>(bytes) + done, size - done, static_cast<off_t>(offset + done));
        if (count == 0) throw UserError("the file shrank while it was being read");
        if (count < 0 && errno != EINTR) throw UserError(error_text());
        done += static_cast<std::size_t>(std::max<ssize_t>(count, 0));
    }
}

std::string BinaryFile::read_up_to(std::uint64_t offset, std::size_t size) const {
    std::string bytes(offset < size_ ? std::min<std::uint64_t>(size, size_ - offset) : 0, '\0');
    if (!bytes.empty()) read_into(bytes.data(), offset, bytes.size());
    return bytes;
}

BinaryFile::ElfHandle BinaryFile::elf() const {
    elf_version(EV_CURRENT);
    ElfHandle handle(elf_begin(descriptor_.get(), ELF_C_READ, nullptr), elf_end);
    if (handle == nullptr || elf_kind(handle.get()) == ELF_K_NONE)
        throw UserError("its ELF header is damaged or cut short");
    return handle;
}

BinaryFile::ElfHandle BinaryFile::next_member(Elf* archive) const {
    return {elf_begin(descriptor_.get(), ELF_C_READ, archive), elf_end};
}

std::vector<ElfSection> sections_of(const BinaryFile& file, Elf* elf) {
    GElf_Ehdr header;
    if (gelf_getehdr(elf, &header) == nullptr) throw UserError("its ELF header is damaged");
    if (header.e_shoff == 0) throw UserError("its table of sections was stripped, so GPU code cannot be found in it");
    // libelf takes a table beyond the end for an empty one.
    const auto start = static_cast<std::uint64_t>(elf_getbase(elf));
    file.require(std::max(start + header.e_shoff, header.e_shoff),
                 std::uint64_t{header.e_shentsize} * std::max<std::uint64_t>(header.e_shnum, 1));
    std::size_t names = 0;
    std::vector<ElfSection> sections;
    const bool has_names = elf_getshdrstrndx(elf, &names) == 0;
    for (Elf_Scn* handle = nullptr; has_names && (handle = elf_nextscn(elf, handle)) != nullptr;) {
        GElf_Shdr section;
        const char* name =
            gelf_getshdr(handle, &section) != nullptr ? elf_strptr(elf, names, section.sh_name) : nullptr;
        if (name == nullptr) throw UserError("its table of sections is damaged");
        sections.push_back({name, section, handle});
    }
    if (sections.empty()) throw UserError("its table of sections is damaged");
    return sections;
}

}  // namespace cudiag
