#include "cli/run/held_record.hpp"

#include <fcntl.h>

#include <array>
#include <cstring>

namespace cudiag {

HeldRecord::HeldRecord(fs::path name)
    : name_(std::move(name)), file_(open(name_.c_str(), O_RDWR | O_CLOEXEC | O_NOFOLLOW)) {
    chmod(path().c_str(), S_IRUSR);
}

fs::path HeldRecord::path() const {
    return file_.is_open() ? fs::path("/proc/self/fd") / std::to_string(file_.get()) : name_;
}

void HeldRecord::remove_name() const { unlink(name_.c_str()); }

std::uint64_t HeldRecord::shrink() const {
    constexpr off_t block = 16 << 10;
    static constexpr std::array<char, block> zeros{};
    std::array<char, block> bytes{};
    off_t unused_from = 0;
    for (off_t at = 0;; at += block) {
        const bool is_whole = pread(file_.get(), bytes.data(), bytes.size(), at) == block;
        if (is_whole && std::memcmp(bytes.data(), zeros.data(), block) == 0) continue;
        if (at > unused_from)
            fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, unused_from, at - unused_from);
        if (!is_whole) break;
        unused_from = at + block;
    }
    constexpr std::uint64_t unit = 512;
    struct stat info {};
    return stat(path().c_str(), &info) == 0 ? static_cast<std::uint64_t>(info.st_blocks) * unit : 0;
}

}  // namespace cudiag
