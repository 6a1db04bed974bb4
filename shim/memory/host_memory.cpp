#include "memory/host_memory.hpp"

#include <fcntl.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>
#include <utility>

#include "driver/api.hpp"
#include "record/writer.hpp"

namespace cudiag::shim {
namespace {

std::array<record::AddressRange, 2048> ranges;
std::size_t range_count;

// "BEGIN-END rw-p ...". Device addresses are mapped with no access, and pinned and managed memory is shared.
void add_mapping(const char* line) {
    char* rest = nullptr;
    const Word begin = std::strtoull(line, &rest, 16);
    const Word end = *rest == '-' ? std::strtoull(rest + 1, &rest, 16) : 0;
    if (std::strlen(rest) < 5 || rest[1] != 'r' || rest[4] != 'p') return;
    if (range_count != 0 && ranges[range_count - 1].end == begin) {
        ranges[range_count - 1].end = end;
        return;
    }
    range_count = std::min(range_count + 1, ranges.size());
    ranges[range_count - 1] = {begin, end};  // so the last, which is the stack, is always kept
}

// By system calls, which are not points of thread cancellation.
void read_mappings() {
    const long file = syscall(SYS_openat, AT_FDCWD, "/proc/self/maps", O_RDONLY | O_CLOEXEC);
    std::array<char, 1024> bytes{};
    std::array<char, 48> line{};
    std::size_t length = 0;
    for (long count = 0; (count = syscall(SYS_read, file, bytes.data(), bytes.size())) > 0;) {
        for (const char letter : std::span(bytes).first(static_cast<std::size_t>(count))) {
            if (letter != '\n' && length + 1 < line.size()) line[length++] = letter;
            if (letter != '\n') continue;
            line[std::exchange(length, 0)] = '\0';
            add_mapping(line.data());
        }
    }
    if (file >= 0) syscall(SYS_close, file);
}

}  // namespace

void record_host_ranges() {
    range_count = 0;
    read_mappings();
    the_record().memory.host_ranges = failure_arena().values(std::span(ranges).first(range_count));
}

void record_host_memory(int device) {
    record_host_ranges();
    record::Memory& memory = the_record().memory;
    int is_legal = 1;
    if (const DriverApi* driver = driver_api())
        driver->device_attribute(&is_legal, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS, device);
    memory.pageable_is_legal = static_cast<std::uint8_t>(is_legal);
}

void measure_shared_memory() {
    record::Job& job = the_record().job;
    struct statvfs space {};
    if (statvfs("/dev/shm", &space) != 0 || job.shared_memory_size != 0) return;
    job.shared_memory_free = space.f_bavail * space.f_frsize;
    job.shared_memory_size = space.f_blocks * space.f_frsize;
}

}  // namespace cudiag::shim
