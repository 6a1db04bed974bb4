#include "support/system/files.hpp"

#include <fcntl.h>
#include <poll.h>

#include <array>
#include <fstream>
#include <limits>

#include "support/text/text.hpp"

namespace cudiag {

Descriptor open_to_read(const fs::path& path) {
    return Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
}

bool make_private_folder(const fs::path& path) {
    int result = mkdir(path.c_str(), S_IRWXU);
    if (result != 0 && errno == ENOENT && path.has_relative_path() && path.has_parent_path()) {
        make_private_folder(path.parent_path());
        result = mkdir(path.c_str(), S_IRWXU);
    }
    if (result != 0 && errno != EEXIST) throw UserError(error_text());
    return result == 0;
}

void replace_file(const fs::path& path, const std::string& text, mode_t mode) {
    std::string temporary = path.parent_path() / ".writing-XXXXXX";
    const int file = mkostemp(temporary.data(), O_CLOEXEC);
    if (file < 0) throw UserError(error_text());
    fchmod(file, mode);
    const bool is_written = write_all(file, text);
    // NFS shows the text to other machines, and tells of a full disk, only at close().
    if (close(file) == 0 && is_written && rename(temporary.c_str(), path.c_str()) == 0) return;
    const std::string reason = error_text();
    unlink(temporary.c_str());
    throw UserError(reason);
}

std::string read_file(const fs::path& path, std::size_t most) {
    const Descriptor file = open_to_read(path);
    struct stat info {};
    if (!file.is_open() || fstat(file.get(), &info) != 0) throw UserError(error_text());
    if (!S_ISREG(info.st_mode)) throw UserError("it is not a plain file");
    if (std::cmp_greater(info.st_size, most)) throw UserError("it may be " + byte_size(most) + " at most");
    return read_from(file.get(), static_cast<std::size_t>(info.st_size));
}

std::optional<std::int64_t> modified_ms(const fs::path& path) {
    struct stat info {};
    if (stat(path.c_str(), &info) != 0) return std::nullopt;
    return info.st_mtim.tv_sec * 1000 + info.st_mtim.tv_nsec / 1'000'000;
}

bool write_all(int descriptor, std::string_view bytes) {
    while (!bytes.empty()) {
        const ssize_t count = write(descriptor, bytes.data(), bytes.size());
        pollfd writable{descriptor, POLLOUT, 0};
        if (count >= 0) {
            bytes.remove_prefix(static_cast<std::size_t>(count));
        } else if (errno == EAGAIN) {
            poll(&writable, 1, -1);
        } else if (errno != EINTR) {
            return false;
        }
    }
    return true;
}

std::vector<fs::path> entries_of(const fs::path& folder) {
    std::vector<fs::path> paths;
    std::error_code error;
    for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error))
        paths.push_back(entry->path());
    std::ranges::sort(paths);
    return paths;
}

bool is_file(const fs::path& path) {
    std::error_code ignored;
    return fs::is_regular_file(path, ignored);
}

fs::path real_path(const fs::path& path) {
    std::error_code error;
    const fs::path real = fs::canonical(path, error);
    return error ? path : real;
}

std::string line_of_file(const fs::path& path, int number) {
    constexpr std::size_t longest_line = 240;
    if (number < 1 || !is_file(path)) return "";
    std::ifstream file(path);
    for (int line = 1; line < number && file; ++line) file.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
    std::array<char, longest_line> text{};
    file.get(text.data(), text.size(), '\n');
    std::string line = text.data();
    if (line.ends_with('\r')) line.pop_back();
    return line;
}

std::string read_from(int descriptor, std::size_t most) {
    constexpr std::size_t step = 1 << 16;
    std::string bytes;
    for (ssize_t count = 1; count != 0 && bytes.size() < most;) {
        const std::size_t size = bytes.size();
        bytes.resize(std::min(most, size + step));
        count = read(descriptor, &bytes[size], bytes.size() - size);
        if (count < 0 && errno != EINTR) throw UserError(error_text());
        bytes.resize(size + static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
    }
    return bytes;
}

std::string start_of_file(const fs::path& path, std::size_t most) {
    try {
        return read_from(open_to_read(path).get(), most);
    } catch (const UserError&) {
        return "";
    }
}

}  // namespace cudiag
