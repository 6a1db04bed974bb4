#include "sources/binary/gpu_images.hpp"

#include <ar.h>
#include <fmt/format.h>
#include <re2/re2.h>

#include "names/archs.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

using namespace std::string_view_literals;

// NVIDIA does not publish these layouts; the tests hold them against nvcc's output and cuobjdump's.
struct Header {
    std::uint32_t magic;
    std::uint16_t version, size;
    std::uint64_t entries_size;
};

struct Entry {
    std::uint16_t kind, version;
    std::uint32_t size;
    std::uint64_t payload_size;
    std::uint32_t compressed_size, options;
    std::uint16_t code_minor, code_major;
    std::uint32_t arch, name_offset, name_size;
    std::uint64_t flags;
};

constexpr std::uint32_t fat_binary_magic = 0xBA55ED50;
constexpr std::uint16_t ptx_kind = 1, cubin_kind = 2;
constexpr std::uint64_t arch_specific_flag = 0x100000, family_flag = 0x200000;
constexpr std::uint64_t unpacked_size_offset = 56;
constexpr std::uint32_t largest_arch = 999;
constexpr std::size_t most_images = 1 << 16;
constexpr std::size_t most_fat_binaries = 1 << 20;
constexpr std::size_t opening_size = 64 << 10;

[[noreturn]] void refuse(std::uint64_t offset, const char* reason) {
    throw UserError(fmt::format("the fat binary at byte {} is damaged: {}", offset, reason));
}

std::string target_of(const Entry& entry) {
    const char* suffix = (entry.flags & family_flag) != 0 ? "f" : "";
    if ((entry.flags & arch_specific_flag) != 0) suffix = "a";
    return fmt::format("{}_{}{}", entry.kind == ptx_kind ? "compute" : "sm", entry.arch, suffix);
}

// Each function has a section of its own. Where that cannot be seen, no kernel fits in so few bytes.
bool has_no_code(const BinaryFile& file, std::uint64_t offset, const Entry& entry) {
    constexpr std::uint64_t largest_empty_cubin = 4096;
    const std::uint64_t smallest_cubin_with_kernel = entry.arch < 70 ? 1800 : 2200;
    if (entry.payload_size > largest_empty_cubin) return false;
    if (entry.compressed_size == 0)
        return !contains(file.read_up_to(offset + entry.size, entry.payload_size), ".text.");
    return entry.size >= unpacked_size_offset + sizeof(std::uint64_t) &&
           file.read<std::uint64_t>(offset + unpacked_size_offset) < smallest_cubin_with_kernel;
}

// Throws UserError unless a whole one lies at `offset`, within `room` bytes.
FatBinary read_fat_binary(const BinaryFile& file, std::uint64_t offset, std::uint64_t room) {
    const auto header = file.read<Header>(offset);
    if (header.magic != fat_binary_magic) refuse(offset, "it does not begin as one does");
    if (header.size < sizeof header) refuse(offset, "its header is too small");
    file.require(offset + header.size, header.entries_size);
    FatBinary found{.size = header.size + header.entries_size};
    if (found.size > room) refuse(offset, "it is larger than its section");
    bool has_seen_cubin = false;
    for (std::uint64_t done = header.size, count = 0; done < found.size; ++count) {
        const std::uint64_t left = found.size - done;
        if (count == most_images || left < sizeof(Entry)) refuse(offset, "its images do not add up to its size");
        const auto entry = file.read<Entry>(offset + done);
        if (entry.size < sizeof entry || entry.size > left || entry.payload_size > left - entry.size)
            refuse(offset, "its images do not add up to its size");
        if (entry.kind == ptx_kind || entry.kind == cubin_kind) {
            if (entry.arch == 0 || entry.arch > largest_arch) refuse(offset, "an image has no valid architecture");
            found.images.push_back(target_of(entry));
        }
        if (entry.kind == ptx_kind) found.ptx_version = entry.code_major * 10 + entry.code_minor;
        if (entry.kind == cubin_kind && !std::exchange(has_seen_cubin, true))
            found.is_empty = has_no_code(file, offset + done, entry);
        done += entry.size + entry.payload_size;
    }
    return found;
}

// Fat binaries follow one another, with zeros between them for alignment.
void read_series(const BinaryFile& file, std::uint64_t offset, std::uint64_t size, std::vector<FatBinary>& found) {
    constexpr std::size_t most_padding = 4096;
    file.require(offset, size);
    for (const std::uint64_t end = offset + size; offset < end;) {
        if (found.size() == most_fat_binaries)
            throw UserError(fmt::format("it has more than {} fat binaries, which is the limit", most_fat_binaries));
        if (file.read<char>(offset) != 0) {
            offset += found.emplace_back(read_fat_binary(file, offset, end - offset)).size;
        } else {
            const std::string padding = file.read_up_to(offset, most_padding);
            offset += std::min(padding.find_first_not_of('\0'), padding.size());
        }
    }
}

const ElfSection* find_section(const std::vector<ElfSection>& sections, std::string_view name) {
    const auto found = std::ranges::find(sections, name, &ElfSection::name);
    return found != sections.end() && found->header.sh_type != SHT_NOBITS ? &*found : nullptr;
}

// The header has the number. Since CUDA 12.8 only the assembler's note tells sm_100f from sm_100.
FatBinary read_cubin(const BinaryFile& file, Elf* elf, const GElf_Ehdr& header,
                     const std::vector<ElfSection>& sections) {
    constexpr unsigned old_specific_flag = 0x800, specific_flag = 0x8;
    const auto start = static_cast<std::uint64_t>(elf_getbase(elf));
    file.require(start + header.e_phoff, std::uint64_t{header.e_phentsize} * header.e_phnum);
    const bool is_old = header.e_ident[EI_ABIVERSION] < 8;
    const unsigned arch = header.e_flags >> (is_old ? 0 : 8) & 0xff;
    if (arch == 0) throw UserError("the cubin is damaged: it names no architecture");
    std::string suffix = (header.e_flags & (is_old ? old_specific_flag : specific_flag)) != 0 ? "a" : "";
    if (const ElfSection* note = find_section(sections, ".note.nv.tkinfo")) {
        const std::string options = file.read_up_to(start + note->header.sh_offset,
                                                    std::min<std::uint64_t>(note->header.sh_size, opening_size));
        for (const char* letter : {"a", "f"}) {
            if (contains(options, fmt::format("-arch sm_{}{}", arch, letter))) suffix = letter;
        }
    }
    return {.images = {fmt::format("sm_{}{}", arch, suffix)}};
}

void read_elf(const BinaryFile& file, Elf* elf, std::vector<FatBinary>& found) {
    const std::vector<ElfSection> sections = sections_of(file, elf);
    const auto start = static_cast<std::uint64_t>(elf_getbase(elf));
    GElf_Ehdr header;
    if (gelf_getehdr(elf, &header) != nullptr && header.e_machine == EM_CUDA) {
        found.push_back(read_cubin(file, elf, header, sections));
        return;
    }
    // Once code has been linked, what is left in the second is never loaded.
    for (const char* name : {".nv_fatbin", "__nv_relfatbin"}) {
        if (find_section(sections, name) == nullptr) continue;
        for (const ElfSection& section : sections) {
            if (section.name == name)
                read_series(file, start + section.header.sh_offset, section.header.sh_size, found);
        }
        return;
    }
}

void read_archive(const BinaryFile& file, Elf* archive, std::vector<FatBinary>& found) {
    std::uint64_t end = SARMAG;
    while (const auto member = file.next_member(archive)) {
        const auto start = static_cast<std::uint64_t>(elf_getbase(member.get()));
        // libelf shortens a member that the file does not hold whole.
        const auto stated = file.read<ar_hdr>(start - sizeof(ar_hdr));
        const auto size = parse_integer(trim({stated.ar_size, sizeof stated.ar_size}));
        if (!size || start < end) break;
        file.require(start, static_cast<std::uint64_t>(*size));
        end = start + static_cast<std::uint64_t>(*size);
        if (elf_kind(member.get()) == ELF_K_ELF) read_elf(file, member.get(), found);
        if (elf_next(member.get()) == ELF_C_NULL) break;
    }
    if (end + 1 < file.size()) throw UserError(fmt::format("the archive is damaged or cut short after byte {}", end));
}

std::optional<FatBinary> read_ptx(const std::string& opening) {
    static const RE2 directives(
        R"((?m)^\s*\.version\s+(\d{1,2})\.(\d)\s[\s\S]*?^\s*\.target\s+sm_([1-9]\d{1,2}[af]?)\b)", RE2::Latin1);
    int major = 0;
    int minor = 0;
    std::string target;
    if (!RE2::PartialMatch(opening, directives, &major, &minor, &target)) return std::nullopt;
    return FatBinary{.images = {"compute_" + target}, .ptx_version = major * 10 + minor};
}

[[noreturn]] void refuse_foreign(std::string_view opening) {
    static constexpr std::array<std::pair<std::string_view, const char*>, 9> kinds{{
        {"PK\3\4", "a zip file or a wheel; unpack it, and name the libraries in it"},
        {"\x1f\x8b", "compressed with gzip; unpack it first"},
        {"\3757zXZ", "compressed with xz; unpack it first"},
        {"\x28\xb5\x2f\xfd", "compressed with zstd; unpack it first"},
        {"MZ", "a Windows program, and cudiag reads only those of Linux"},
        {"\xcf\xfa\xed\xfe", "a macOS program, and cudiag reads only those of Linux"},
        {"#!", "a script; `cudiag doctor --python EXE` checks the libraries of a Python environment"},
        {"!<thin>", "a thin archive; name the object files that it points to"},
        {"version https://git-lfs", "a Git LFS pointer; fetch the file with `git lfs pull`"},
    }};
    if (opening.empty()) throw UserError("the file is empty");
    for (const auto& [start, kind] : kinds) {
        if (opening.starts_with(start)) throw UserError(std::string("it is ") + kind);
    }
    throw UserError("it is not an executable, a library, a cubin, a fat binary or PTX");
}

}  // namespace

FatBinary fat_binary_at(const std::string& binary, std::uint64_t address) {
    try {
        const BinaryFile file(binary);
        const auto elf = file.elf();
        GElf_Phdr segment;
        for (int index = 0; gelf_getphdr(elf.get(), index, &segment) != nullptr; ++index) {
            if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz)
                return read_fat_binary(file, address - segment.p_vaddr + segment.p_offset, file.size());
        }
        return {};
    } catch (const UserError&) {
        return {};
    }
}

std::vector<FatBinary> read_gpu_images(const BinaryFile& file) {
    const std::string magic = file.read_up_to(0, SARMAG);
    std::vector<FatBinary> found;
    if (magic.starts_with(ELFMAG)) {
        read_elf(file, file.elf().get(), found);
    } else if (magic == ARMAG) {
        read_archive(file, file.elf().get(), found);
    } else if (magic.size() >= sizeof fat_binary_magic && file.read<std::uint32_t>(0) == fat_binary_magic) {
        read_series(file, 0, file.size(), found);
    } else {
        std::string opening = file.read_up_to(0, opening_size);
        const auto ptx = contains(opening.substr(0, opening.size() - 1), "\0"sv) ? std::nullopt : read_ptx(opening);
        if (!ptx) refuse_foreign(opening);
        found.push_back(*ptx);
    }
    return found;
}

BinaryFile open_in_scan(const std::string& path, std::size_t index, std::size_t count, Progress& progress) {
    constexpr std::uint64_t steps = 100;
    BinaryFile file(path);
    file.watch(
        [=, &progress, activity = "reading " + std::string(file_name(path)), size = file.size()](std::uint64_t at) {
            progress.show(activity, index * steps + at / (size / steps + 1), count * steps);
        });
    return file;
}

std::map<std::string, std::uint64_t> image_counts(const std::vector<FatBinary>& fat_binaries) {
    std::map<std::string, std::uint64_t> counts;
    for (const FatBinary& one : fat_binaries) {
        for (const std::string& target : one.images) ++counts[target];
    }
    return counts;
}

std::vector<std::string> targets_of(const std::vector<FatBinary>& fat_binaries) {
    std::vector<std::string> targets;
    for (const auto& [target, count] : image_counts(fat_binaries)) targets.push_back(target);
    return in_order(std::move(targets));
}

}  // namespace cudiag
