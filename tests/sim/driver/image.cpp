#include "driver/image.hpp"

#include <elf.h>
#include <fatbinary_section.h>
#include <lz4.h>
#include <zstd.h>

#include <cstring>
#include <tuple>

#include "driver/code_formats.hpp"
#include "driver/inductor_checks.hpp"
#include "driver/machine.hpp"

namespace sim {
namespace {

constexpr std::uint32_t fat_binary_magic = 0xBA55ED50;
constexpr std::uint64_t lz4_flag = 0x2000, zstd_flag = 0x8000, specific_flag = 0x100000, family_flag = 0x200000;

}  // namespace

Image::Image(const void* image) {
    require(image != nullptr, CUDA_ERROR_INVALID_VALUE);
    const auto* bytes = static_cast<const char*>(image);
    if (read<int>(bytes) == FATBINC_MAGIC) bytes = reinterpret_cast<const char*>(read<__fatBinC_Wrapper_t>(bytes).data);
    if (read<std::uint32_t>(bytes) == fat_binary_magic) {
        read_fat_binary(bytes);
    } else if (std::memcmp(bytes, ELFMAG, SELFMAG) == 0) {
        const auto header = read<Elf64_Ehdr>(bytes);
        const auto arch = header.e_flags >> (header.e_ident[EI_ABIVERSION] >= 8 ? 8 : 0) & 0xff;
        codes_.push_back({false, static_cast<int>(arch), '\0'});
        unpacked_.assign(bytes, header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr));
        inductor::read_source_of(bytes);
    } else {
        const char* target = std::strstr(bytes, ".target sm_");
        require(target != nullptr, CUDA_ERROR_INVALID_IMAGE);
        char* suffix = nullptr;
        const auto arch = static_cast<int>(std::strtol(target + std::strlen(".target sm_"), &suffix, 10));
        codes_.push_back({true, arch, *suffix});
        if (const char* version = std::strstr(bytes, ".version ")) {
            const long major = std::strtol(version + std::strlen(".version "), &suffix, 10);
            codes_.back().ptx_version = static_cast<int>(major * 10 + std::strtol(suffix + 1, nullptr, 10));
        }
        unpacked_ = bytes;
        unpacked_is_ptx_ = true;
    }
}

void Image::read_fat_binary(const char* header) {
    constexpr std::uint16_t ptx = 1, cubin = 2;
    const char* entry = header + read<std::uint16_t>(header, 6);
    for (const char* end = entry + read<std::uint64_t>(header, 8); entry < end;) {
        const auto kind = read<std::uint16_t>(entry);
        const auto flags = read<std::uint64_t>(entry, 40);
        const char* payload = entry + read<std::uint32_t>(entry, 4);
        const auto stored_size = read<std::uint64_t>(entry, 8);
        const std::size_t size = (flags & (lz4_flag | zstd_flag)) != 0 ? read<std::uint32_t>(entry, 16) : stored_size;
        char suffix = (flags & family_flag) != 0 ? 'f' : '\0';
        if ((flags & specific_flag) != 0) suffix = 'a';
        if (kind == ptx || kind == cubin) {
            codes_.push_back({kind == ptx,
                              read<int>(entry, 28),
                              suffix,
                              flags,
                              {payload, size},
                              read<std::uint64_t>(entry, 56),
                              read<std::uint16_t>(entry, 26) * 10 + read<std::uint16_t>(entry, 24)});
        }
        entry = payload + stored_size;
    }
}

bool Image::Code::fits(int gpu) const {
    if (suffix == 'a') return arch == gpu;
    const bool crosses_majors = is_ptx && suffix != 'f';
    return arch <= gpu && (crosses_majors || arch / 10 == gpu / 10);
}

bool Image::runs_on(int arch) const {
    return std::ranges::any_of(codes_, [&](const Code& code) { return code.fits(arch); });
}

bool Image::needs_newer_ptx(int arch, int newest) const {
    return std::ranges::none_of(
        codes_, [&](const Code& code) { return code.fits(arch) && (!code.is_ptx || code.ptx_version <= newest); });
}

void Image::unpack(const Code& code) {
    unpacked_is_ptx_ = code.is_ptx;
    unpacked_.resize(code.unpacked_size);
    if ((code.flags & zstd_flag) != 0) {
        const std::size_t size =
            ZSTD_decompress(unpacked_.data(), unpacked_.size(), code.bytes.data(), code.bytes.size());
        require(ZSTD_isError(size) == 0, CUDA_ERROR_INVALID_IMAGE);
    } else if ((code.flags & lz4_flag) != 0) {
        require(LZ4_decompress_safe(code.bytes.data(), unpacked_.data(), static_cast<int>(code.bytes.size()),
                                    static_cast<int>(unpacked_.size())) >= 0,
                CUDA_ERROR_INVALID_IMAGE);
    } else {
        unpacked_.assign(code.bytes.data(), code.bytes.size());
    }
}

void Image::keep_bytes() {
    for (Code& code : codes_) {
        code.bytes = *kept_.emplace_back(std::make_shared<const std::string>(code.bytes.begin(), code.bytes.end()));
    }
}

// Any cubin says more than PTX, and every architecture's code declares the same parameters.
void Image::select(int arch) {
    if (codes_.empty() || !unpacked_.empty()) return;
    unpack(*std::ranges::max_element(
        codes_, {}, [&](const Code& code) { return std::tuple(!code.is_ptx, code.fits(arch), code.arch); }));
}

std::optional<std::vector<Parameter>> Image::parameters_of(const std::string& kernel) const {
    if (unpacked_.empty()) return std::nullopt;
    return unpacked_is_ptx_ ? ptx::parameters(unpacked_, kernel) : cubin::parameters(unpacked_.data(), kernel);
}

Resources Image::resources_of(const std::string& kernel) const {
    return unpacked_is_ptx_ ? ptx::resources(unpacked_, kernel) : cubin::resources(unpacked_.data(), kernel);
}

std::optional<Variable> Image::variable(const std::string& name) const {
    if (unpacked_.empty()) return std::nullopt;
    return unpacked_is_ptx_ ? ptx::variable(unpacked_, name) : cubin::variable(unpacked_.data(), name);
}

}  // namespace sim
