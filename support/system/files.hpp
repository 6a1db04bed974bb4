// Files and descriptors.
#pragma once

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <optional>
#include <stdexcept>
#include <system_error>
#include <utility>
#include <vector>

namespace cudiag {

namespace fs = std::filesystem;

// Its message is shown to the user as it is.
class UserError : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

inline std::string error_text(int code = errno) { return std::generic_category().message(code); }

class Descriptor {
public:
    explicit Descriptor(int number = -1) : number_(number) {}
    Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
    Descriptor& operator=(Descriptor&& other) noexcept {
        std::swap(number_, other.number_);
        return *this;
    }
    ~Descriptor() { reset(); }

    int get() const { return number_; }
    bool is_open() const { return number_ >= 0; }
    void reset() {
        if (is_open()) close(std::exchange(number_, -1));
    }

private:
    int number_;
};

// It does not wait for a pipe's writer. If it is not open, errno says why.
Descriptor open_to_read(const fs::path& path);
// False if not all of it could be written.
bool write_all(int descriptor, std::string_view bytes);
// The entries of a folder, in order; none if it cannot be read.
std::vector<fs::path> entries_of(const fs::path& folder);
bool is_file(const fs::path& path);
fs::path real_path(const fs::path& path);  // as it is, if it leads nowhere
std::optional<std::int64_t> modified_ms(const fs::path& path);
// At most `most` bytes from its start; none if it cannot be read.
std::string start_of_file(const fs::path& path, std::size_t most = 1 << 20);
// The start of a line, counted from 1; empty if there is none.
std::string line_of_file(const fs::path& path, int number);

// The rest throw UserError.

// Reads up to the end, or `most` bytes.
std::string read_from(int descriptor, std::size_t most);
// Refuses anything but a plain file of at most `most` bytes.
std::string read_file(const fs::path& path, std::size_t most);
// Readers see the old file or the new one, never a part.
void replace_file(const fs::path& path, const std::string& text, mode_t mode = S_IRUSR | S_IWUSR);
bool make_private_folder(const fs::path& path);  // false if it was there

}  // namespace cudiag
