// Asks the driver, of any version, for 4 GiB.
#include <cuda.h>

#include "check.hpp"

int main() {
    CUcontext context = nullptr;
    CUdeviceptr memory = 0;
    CHECK(cuInit(0));
    CHECK(cuDevicePrimaryCtxRetain(&context, 0));
    CHECK(cuCtxSetCurrent(context));
    CHECK(cuMemAlloc(&memory, 4ULL << 30));
}
