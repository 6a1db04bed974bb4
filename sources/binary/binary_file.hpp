// A file that is read in small parts, and trusted in none.
#pragma once

#include <gelf.h>

#include <functional>
#include <memory>

#include "support/system/files.hpp"

namespace cudiag {

// All members throw UserError, whose message does not repeat the path.
class BinaryFile {
public:
    explicit BinaryFile(const fs::path& path);

    // `watcher` is told the offset of each read, for a scan's progress.
    void watch(std::function<void(std::uint64_t)> watcher) { watcher_ = std::move(watcher); }

    std::uint64_t size() const { return size_; }
    void require(std::uint64_t offset, std::uint64_t size) const;

    // Fewer bytes at the end of the file.
    std::string read_up_to(std::uint64_t offset, std::size_t size) const;

    template <typename T>
    T read(std::uint64_t offset) const {
        T value{};
        read_into(&value, offset, sizeof value);
        return value;
    }

    using ElfHandle = std::unique_ptr<Elf, int (*)(Elf*)>;
    ElfHandle elf() const;
    ElfHandle next_member(Elf* archive) const;  // null after the last

private:
    void read_into(void* bytes, std::uint64_t offset, std::size_t size) const;

    Descriptor descriptor_;
    std::uint64_t size_ = 0;
    std::function<void(std::uint64_t)> watcher_;
};

struct ElfSection {
    std::string name;
    GElf_Shdr header;
    Elf_Scn* handle;
};

// Throws if the table is damaged, or lies beyond the end of the file.
std::vector<ElfSection> sections_of(const BinaryFile& file, Elf* elf);

}  // namespace cudiag
