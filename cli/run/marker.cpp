#include "cli/run/marker.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include "sources/record/files.hpp"

namespace cudiag {

RunMarker::RunMarker() {
    std::string name =
        (temporary_folder() / record::file_prefix).string().append("XXXXXX").append(record::marker_suffix);
    file_ = Descriptor(mkostemps(name.data(), record::marker_suffix.size(), O_CLOEXEC));
    if (!file_.is_open()) return;
    // Allocated now, so that the shim's news is not lost on a disk that fills up.
    if (flock(file_.get(), LOCK_EX) == 0 && posix_fallocate(file_.get(), 0, 1) == 0) {
        path_ = name;
    } else {
        unlink(name.c_str());
    }
}

void RunMarker::withdraw() {
    if (path_.empty()) return;
    unlink(path_.c_str());
    flock(file_.get(), LOCK_UN);
}

bool RunMarker::no_process_used_cuda() const {
    char news = 0;
    return !path_.empty() && pread(file_.get(), &news, 1, 0) == 1 && news == 0;
}

std::vector<fs::path> RunMarker::records() const {
    return path_.empty() ? std::vector<fs::path>() : find_records(path_.filename().string());
}

}  // namespace cudiag
