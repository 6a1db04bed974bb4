// Launches with more different stacks than the record has room for, and then faults from a new place.
#include "check.hpp"

__global__ void work() {}
__global__ void culprit() {}

// Each bit of `path` chooses the line that leads further in.
void descend(unsigned path, int depth) {  // NOLINT(misc-no-recursion)
    if (depth == 0) {
        work<<<1, 1>>>();
    } else if (path % 2 == 0) {  // NOLINT(bugprone-branch-clone)
        descend(path / 2, depth - 1);
    } else {
        descend(path / 2, depth - 1);
    }
}

template <int Depth>
void fault_from_deep() {
    if constexpr (Depth == 0) {
        culprit<<<1, 1>>>();
    } else {
        fault_from_deep<Depth - 1>();
    }
}

int main() {
    for (unsigned path = 0; path < 24'000; ++path) descend(path, 30);
    fault_from_deep<48>();
    CHECK(cudaDeviceSynchronize());
}
