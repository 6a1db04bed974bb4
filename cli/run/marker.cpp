#include "cli/run/marker.hpp"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "sources/record/files.hpp"

namespace cudiag {

RunMarker::RunMarker() {
    rlimit limit{};  // passing it would raise SIGXFSZ
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < sizeof *mapped_) return;
    std::string name =
        (temporary_folder() / record::file_prefix).string().append("XXXXXX").append(record::marker_suffix);
    file_ = Descriptor(mkostemps(name.data(), record::marker_suffix.size(), O_CLOEXEC));
    if (!file_.is_open()) return;
    // Allocated now, so that the shim's news is not lost on a disk that fills up.
    const bool is_ready = flock(file_.get(), LOCK_EX) == 0 && posix_fallocate(file_.get(), 0, sizeof *mapped_) == 0;
    void* mapped = is_ready ? mmap(nullptr, sizeof *mapped_, PROT_READ, MAP_SHARED, file_.get(), 0) : MAP_FAILED;
    if (mapped == MAP_FAILED) {
        unlink(name.c_str());
        return;
    }
    madvise(mapped, sizeof *mapped_, MADV_DONTFORK);  // a mapping keeps the lock
    mapped_ = static_cast<record::MarkerFile*>(mapped);
    path_ = name;
}

RunMarker::~RunMarker() {
    withdraw();
    if (mapped_ != nullptr) munmap(mapped_, sizeof *mapped_);
}

void RunMarker::withdraw() {
    if (path_.empty()) return;
    was_removed_ = unlink(path_.c_str()) != 0;
    flock(file_.get(), LOCK_UN);
}

bool RunMarker::no_process_used_cuda() const {
    record::MarkerFile news{};
    return !path_.empty() && !was_removed_ && pread(file_.get(), &news, sizeof news, 0) > 0 && news.has_used_cuda == 0;
}

std::vector<fs::path> RunMarker::records() const {
    return path_.empty() ? std::vector<fs::path>() : find_records(path_.filename().string());
}

void RunMarker::set_bell(std::uint32_t value) const {
    [[maybe_unused]] const auto written = pwrite(file_.get(), &value, sizeof value, offsetof(record::MarkerFile, bell));
}

void RunMarker::ring() const {
    if (mapped_ == nullptr) return;
    set_bell(1);
    syscall(SYS_futex, &mapped_->bell, FUTEX_WAKE, 1);
}

void RunMarker::wait_for_ring(std::chrono::milliseconds longest) const {
    const timespec timeout{longest.count() / 1000, longest.count() % 1000 * 1'000'000};
    syscall(SYS_futex, &mapped_->bell, FUTEX_WAIT, 0, &timeout);
    set_bell(0);
}

}  // namespace cudiag
