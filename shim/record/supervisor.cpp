#include "record/supervisor.hpp"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/settings.hpp"
#include "base/support.hpp"
#include "cudiag/record.hpp"

namespace cudiag::shim {

bool is_supervised() {
    const int marker = open(settings().run_marker.data(), O_RDONLY | O_CLOEXEC);
    if (marker < 0) return false;
    struct stat info {};  // it reads no other user's records
    const bool held = fstat(marker, &info) == 0 && info.st_uid == geteuid() && flock(marker, LOCK_SH | LOCK_NB) != 0 &&
                      errno == EWOULDBLOCK;
    close(marker);
    return held;
}

void wake_supervisor() {
    constexpr record::MarkerFile news{1, 1};
    rlimit limit{};
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < sizeof news) return;
    const int marker = open(settings().run_marker.data(), O_RDWR | O_CLOEXEC | O_NOFOLLOW);
    if (marker < 0) return;
    [[maybe_unused]] const auto written = write(marker, &news, sizeof news);
    void* mapped = mmap(nullptr, sizeof news, PROT_READ, MAP_SHARED, marker, 0);
    close(marker);
    if (mapped == MAP_FAILED) return;
    syscall(SYS_futex, &static_cast<record::MarkerFile*>(mapped)->bell, FUTEX_WAKE, 1);
    munmap(mapped, sizeof news);
}

bool hand_over_to_supervisor(const char* record_file) {
    constexpr std::int64_t longest_wait_ms = 2000;
    const std::int64_t deadline = monotonic_milliseconds() + longest_wait_ms;
    for (struct stat info{}; is_supervised() && stat(record_file, &info) == 0; sleep_microseconds(500)) {
        if ((info.st_mode & S_IWUSR) == 0 || monotonic_milliseconds() > deadline) return true;
    }
    return false;
}

}  // namespace cudiag::shim
