#include "record/record_file.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <climits>
#include <cstdlib>
#include <ctime>

#include "base/format.hpp"
#include "base/settings.hpp"
#include "base/support.hpp"
#include "record/supervisor.hpp"

namespace cudiag::shim {
namespace {

std::array<char, PATH_MAX + 64> path;

// A killed process leaves its record. One with failures stays this long for `cudiag report`.
constexpr std::time_t keep_seconds = std::time_t{3} * 24 * 60 * 60;

bool is_stale(int file) {
    struct stat info {};
    if (fstat(file, &info) != 0 || !S_ISREG(info.st_mode) || info.st_uid != geteuid()) return false;
    if (flock(file, LOCK_SH | LOCK_NB) != 0) return false;
    if (std::time(nullptr) - info.st_mtime > keep_seconds) return true;
    struct {
        record::Contents contents;
        record::Header header;
    } start{};
    static_assert(offsetof(decltype(start), header) == offsetof(record::Record, header));
    return pread(file, &start, sizeof start, 0) == sizeof start && start.contents.magic == record::magic &&
           start.contents.version == record::format_version && start.header.failure_count == 0;
}

void sweep_stale_files() {
    DIR* folder = opendir(settings().temporary_folder.data());
    if (folder == nullptr) return;
    const int directory = dirfd(folder);
    while (const dirent* entry = directory >= 0 ? readdir(folder) : nullptr) {
        const std::string_view name = entry->d_name;
        if (!name.starts_with(record::file_prefix)) continue;
        if (!name.ends_with(record::file_suffix) && !name.ends_with(record::marker_suffix)) continue;
        const int file = openat(directory, entry->d_name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
        if (file < 0) continue;
        if (is_stale(file)) unlinkat(directory, entry->d_name, 0);
        close(file);
    }
    closedir(folder);
}

// The program may need the folder itself. One with no limit says that it has no blocks.
bool leaves_room(int file) {
    constexpr Word largest_share = 4;
    struct statvfs folder {};
    return fstatvfs(file, &folder) != 0 || folder.f_blocks == 0 ||
           folder.f_bavail * folder.f_frsize >= largest_share * sizeof(record::Record);
}

int create_file() {
    rlimit limit{};  // passing it would raise SIGXFSZ
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < sizeof(record::Record)) return -1;
    if (is_supervised()) {
        format_into(path, FMT_COMPILE("{}-{}-XXXXXX{}"), settings().run_marker.data(), getpid(), record::file_suffix);
    } else {
        format_into(path, FMT_COMPILE("{}/{}{}-XXXXXX{}"), settings().temporary_folder.data(), record::file_prefix,
                    getpid(), record::file_suffix);
    }
    return mkostemps(path.data(), static_cast<int>(record::file_suffix.size()), O_CLOEXEC);
}

}  // namespace

record::Record* map_record() {
    sweep_stale_files();
    void* memory = MAP_FAILED;
    if (const int file = create_file(); file >= 0) {
        // The mapping keeps the lock after close(). Allocating now prevents SIGBUS on a full disk later.
        if (leaves_room(file) && flock(file, LOCK_EX) == 0 && posix_fallocate(file, 0, sizeof(record::Record)) == 0) {
            memory = mmap(nullptr, sizeof(record::Record), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
        }
        close(file);
        if (memory == MAP_FAILED) remove_record_file();
    }
    if (memory != MAP_FAILED) return static_cast<record::Record*>(memory);
    path[0] = '\0';
    return map_zeroed<record::Record>();
}

const char* record_path() { return path.data(); }

void remove_record_file() {
    if (path[0] != '\0') unlink(path.data());
}

void abandon_record(record::Record* inherited) {
    path[0] = '\0';
    // Replaced and not unmapped, in case fork() was called beneath a hook that still points into it.
    [[maybe_unused]] void* replaced =
        mmap(inherited, sizeof *inherited, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
}

}  // namespace cudiag::shim
