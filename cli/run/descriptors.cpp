#include "cli/run/descriptors.hpp"

#include <fcntl.h>
#include <linux/kcmp.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include <set>

#include "support/system/files.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

std::vector<int> open_descriptors() {
    std::set<int> listed{STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO};
    for (const fs::path& entry : entries_of("/proc/self/fd")) listed.insert(std::stoi(entry.filename()));
    std::erase_if(listed, [](int number) { return fcntl(number, F_GETFD) < 0; });
    return {listed.begin(), listed.end()};
}

bool is_writable(int descriptor) {
    const int flags = fcntl(descriptor, F_GETFL);
    return flags >= 0 && (flags & O_ACCMODE) != O_RDONLY;
}

// /dev/tty is another file than the terminal that it leads to.
bool is_same_terminal(int one, int other) {
    unsigned first = 0;
    unsigned second = 0;
    return ioctl(one, TIOCGDEV, &first) == 0 && ioctl(other, TIOCGDEV, &second) == 0 && first == second;
}

bool shares_stderr(int descriptor) {
    struct stat own {};
    struct stat errors {};
    if (descriptor == STDIN_FILENO || !is_writable(descriptor)) return false;
    if (fstat(descriptor, &own) != 0 || fstat(STDERR_FILENO, &errors) != 0) return false;
    const bool is_same_file = own.st_dev == errors.st_dev && own.st_ino == errors.st_ino;
    // A further descriptor of a terminal may be there for reading, and /dev/null has no order.
    if (S_ISCHR(errors.st_mode)) {
        return descriptor == STDOUT_FILENO && isatty(descriptor) != 0 &&
               (is_same_file || is_same_terminal(descriptor, STDERR_FILENO));
    }
    if (!is_same_file || descriptor == STDOUT_FILENO) return is_same_file;
    // A copy, as of 3>&2. One that was opened by itself may be there for a lock.
    return syscall(SYS_kcmp, getpid(), getpid(), KCMP_FILE, descriptor, STDERR_FILENO) == 0;
}

// Such a lock stays with the process that took it, through exec, and goes when it closes any descriptor of the file.
bool has_posix_lock(int descriptor) {
    return contains(start_of_file("/proc/self/fdinfo/" + std::to_string(descriptor)), " POSIX ");
}

}  // namespace

InheritedDescriptors::InheritedDescriptors() : numbers_(open_descriptors()) {
    // A closed standard descriptor must not be taken by one of ours. These close again at exec.
    for (const int standard : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
        if (fcntl(standard, F_GETFD) < 0) open("/dev/null", O_RDONLY | O_CLOEXEC);
    }
}

std::vector<int> InheritedDescriptors::sharing_stderr() const {
    if (!is_writable(STDERR_FILENO)) return {};
    std::vector<int> sharing = numbers_;
    std::erase_if(sharing, [](int number) { return number != STDERR_FILENO && !shares_stderr(number); });
    return sharing;
}

void InheritedDescriptors::release() const {
    if (std::ranges::any_of(numbers_, has_posix_lock)) return;
    for (const int number : numbers_) {
        if (number < STDERR_FILENO) point_at_nothing(number);
        if (number > STDERR_FILENO) close(number);
    }
}

void close_all_but(std::initializer_list<int> kept) {
    for (const int number : open_descriptors()) {
        if (std::ranges::count(kept, number) == 0) close(number);
    }
}

void point_at_nothing(int descriptor) { dup2(Descriptor(open("/dev/null", O_RDWR | O_CLOEXEC)).get(), descriptor); }

}  // namespace cudiag
