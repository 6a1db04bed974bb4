// Makes sure that its text is on disk, with a used stack beneath it.
#include <unistd.h>

#include <array>

namespace {

void use_stack() { [[maybe_unused]] std::array<volatile char, 9000> scratch; }

}  // namespace

int main() {
    use_stack();
    return write(STDERR_FILENO, "text", 4) == 4 && fsync(STDERR_FILENO) == 0 ? 0 : 1;
}
