// touches_gpu_memory STORY: host code that ends in SIGSEGV.
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <string>

#include "check.hpp"

[[gnu::noinline]] float first_of(const volatile float* values) {
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the mistake
    return values[3];  // <- read
}

int main(int, char** arguments) {
    const std::string story = arguments[1];
    if (story == "own-handler") std::signal(SIGSEGV, [](int) { _exit(7); });
    float* values = nullptr;
    CHECK(cudaMalloc(&values, 4096));  // <- allocate
    if (story == "freed") CHECK(cudaFree(values));
    if (story == "write") std::memset(values, 0, story.size() * 100);  // <- write
    if (story == "sent") std::raise(SIGSEGV);
    return first_of(story == "null" ? nullptr : values) > 0 ? 1 : 0;
}
