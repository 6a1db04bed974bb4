// printer FILE BYTES PIECE: writes the file over and over to stderr, in pieces. Prints the seconds that it took, and
// fails, so that its text is diagnosed.
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <fstream>
#include <sstream>
#include <string>

int main(int, char** arguments) {
    std::ostringstream file;
    file << std::ifstream(arguments[1]).rdbuf();
    const std::string text = file.str();
    const std::size_t total = std::stoul(arguments[2]);
    const std::size_t piece = std::stoul(arguments[3]);
    const auto start = std::chrono::steady_clock::now();
    for (std::size_t written = 0; written < total;) {
        const std::size_t at = written % text.size();
        const ssize_t count = write(STDERR_FILENO, &text[at], std::min(piece, text.size() - at));
        if (count < 0) return 2;
        written += static_cast<std::size_t>(count);
    }
    std::printf("%f\n", std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    return 1;
}
