#include "sources/binary/constants.hpp"

#include <re2/re2.h>

#include <algorithm>

#include "sources/binary/binary_file.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

// Empty if the file has no such section, or cannot be read.
std::string section_of(const std::string& binary, std::string_view name) {
    constexpr std::uint64_t most_bytes = 32 << 20;
    try {
        const BinaryFile file(binary);
        const std::vector<ElfSection> sections = sections_of(file, file.elf().get());
        const auto found = std::ranges::find(sections, name, &ElfSection::name);
        if (found == sections.end()) return "";
        const GElf_Shdr& header = found->header;
        // The runtime is linked last, so its part is at the end.
        const std::uint64_t size = std::min<std::uint64_t>(header.sh_size, most_bytes);
        return file.read_up_to(header.sh_offset + header.sh_size - size, size);
    } catch (const UserError&) {
        return "";
    }
}

}  // namespace

// The runtime holds the name of each of its functions, for profilers. These came with the first release of a version.
int static_runtime_of(const std::string& binary) {
    const std::string constants = section_of(binary, ".rodata");
    if (!contains(constants, "/cudart.shm.")) return 0;
    if (contains(constants, "cudaDeviceGetHostAtomicCapabilities")) return 13;
    return contains(constants, "cudaGraphInstantiateWithParams") ? 12 : 0;
}

// nvcc makes the stand-in static, and registers it under the name that it has on the GPU.
bool is_device_variable(const std::string& binary, std::string symbol) {
    static const RE2 plain(R"(^_ZL\d+)"), in_namespace(R"(^(_ZN.*)L(\d+\w+E)$)");
    if (!RE2::Replace(&symbol, plain, "") && !RE2::Replace(&symbol, in_namespace, "\\1\\2")) return false;
    if (section_of(binary, ".nvFatBinSegment").empty()) return false;
    const std::string code = section_of(binary, ".nv_fatbin"), name = '\0' + symbol + '\0';
    const bool is_unpacked = contains(code, ".nv.info");
    // A kernel's parameter or a message may have the same name, so both must have it where both can be read.
    return is_unpacked ? contains(code, name) && contains(section_of(binary, ".rodata"), name.substr(1))
                       : contains(section_of(binary, ".rodata"), name);
}

}  // namespace cudiag
