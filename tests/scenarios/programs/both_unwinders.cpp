// Preloaded, and linked with the shim's unwinder. At each launch it prints how that one's frames compare with
// libunwind's.
#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdio>
#include <span>

namespace cudiag::shim {
std::size_t unwind_by_rules(std::span<void*> addresses);
}

namespace {

using Word = std::uint64_t;

[[gnu::noinline]] void compare() {
    static const auto libunwind =
        reinterpret_cast<int (*)(void**, int)>(dlsym(dlopen("libunwind.so.8", RTLD_NOW | RTLD_LOCAL), "unw_backtrace"));
    std::array<void*, 128> ours{}, theirs{};
    const std::size_t count = cudiag::shim::unwind_by_rules(ours);
    libunwind(theirs.data(), theirs.size());
    // Each begins with its own call in this function.
    const bool are_equal = std::equal(ours.begin() + 1, ours.end(), theirs.begin() + 1);
    const char* verdict = are_equal ? "same" : "different";
    std::printf("frames: %s %zu\n", count == 0 ? "declined" : verdict, count);
}

template <typename... Arguments>
int launch(const char* name, Arguments... arguments) {
    compare();
    return reinterpret_cast<int (*)(Arguments...)>(dlsym(RTLD_NEXT, name))(arguments...);
}

}  // namespace

// NOLINTBEGIN: CUDA's names
extern "C" int cuLaunchKernel(Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, Word i, Word j, Word k) {
    return launch("cuLaunchKernel", a, b, c, d, e, f, g, h, i, j, k);
}

extern "C" int __cudaLaunchKernel(Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h) {
    return launch("__cudaLaunchKernel", a, b, c, d, e, f, g, h);
}
// NOLINTEND
