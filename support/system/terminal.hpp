// Standard output and standard error.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "support/system/files.hpp"
#include "support/text/text.hpp"

namespace cudiag {

// Throws UserError if that fails.
inline void print(std::string_view text) {
    if (!write_all(STDOUT_FILENO, text)) throw UserError("cannot write to standard output: " + error_text());
}

// Writes "cudiag: MESSAGE" as one line on stderr.
inline void say(std::string_view message) { write_all(STDERR_FILENO, "cudiag: " + printable(message) + "\n"); }

// One line on stderr that says how far a scan has come. It appears only on a terminal, and only once the scan
// has proved to be long, and it is erased at the end.
class Progress {
public:
    Progress();
    Progress(const Progress&) = delete;
    Progress& operator=(const Progress&) = delete;
    ~Progress() { erase(); }

    // `total` is 0 if it is not known; `done` is then shown as bytes.
    void show(const std::string& activity, std::uint64_t done, std::uint64_t total);
    void erase();

private:
    std::chrono::steady_clock::time_point next_showing_;
    bool is_on_screen_ = false;
};

}  // namespace cudiag
