// In a file of its own, so that a chain of inlined calls crosses files.
#pragma once

__device__ __forceinline__ float element(const float* table, int row, int column) {
    return table[row * 3 + column];  // <- element
}
