#include "sources/dump/dump_file.hpp"

#include <zlib.h>

#include <cstdio>
#include <cstring>

namespace cudiag {
namespace {

// It passes on a file that is not compressed as it is.
auto open_with_zlib(const fs::path& path) {
    return std::unique_ptr<gzFile_s, int (*)(gzFile)>(is_file(path) ? gzopen(path.c_str(), "rbe") : nullptr, gzclose);
}

BinaryFile unpacked(gzFile packed) {
    constexpr std::uint64_t largest = 1 << 30;
    const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::tmpfile(), std::fclose);
    std::string bytes(1 << 20, '\0');
    std::uint64_t size = 0;
    for (int count = 0; (count = gzread(packed, bytes.data(), static_cast<unsigned>(bytes.size()))) != 0;) {
        if (count < 0) throw UserError("its compression is damaged");
        size += static_cast<std::uint64_t>(count);
        if (size > largest) throw UserError("it holds more than 1 GiB; unpack it with gunzip first");
        if (file == nullptr || !write_all(fileno(file.get()), {bytes.data(), static_cast<std::size_t>(count)}))
            throw UserError("it cannot be unpacked into /tmp: " + error_text());
    }
    if (size == 0) throw UserError("it is empty");
    return BinaryFile("/proc/self/fd/" + std::to_string(fileno(file.get())));
}

}  // namespace

bool is_gpu_dump(const fs::path& path) {
    const auto file = open_with_zlib(path);
    Elf64_Ehdr header{};
    return file != nullptr && gzread(file.get(), &header, sizeof header) > 0 &&
           std::memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_type == ET_CORE && header.e_machine == EM_CUDA;
}

BinaryFile open_dump(const fs::path& path) {
    BinaryFile plain(path);
    if (plain.size() == 0) throw UserError("it is empty");
    if (!is_gpu_dump(path)) throw UserError("it is not a GPU core dump");
    const auto file = open_with_zlib(path);
    return file == nullptr || gzdirect(file.get()) != 0 ? std::move(plain) : unpacked(file.get());
}

}  // namespace cudiag
