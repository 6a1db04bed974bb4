// odd_python VERSION: poses as a Python whose structures cannot be read, and launches a kernel.
#include <cuda.h>

#include <cstring>

#include "check.hpp"
#include "ptx.hpp"

namespace {
const char* version;
}

extern "C" {
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
long _PyRuntime[3];  // the cookie, the version, and whether it is free-threaded
const char* Py_GetVersion() { return version; }
int Py_IsInitialized() { return 1; }
long PyGILState_GetThisThreadState() { return -64; }
long PyInterpreterState_Main() { return -64; }
long PyInterpreterState_ThreadHead() { return -64; }
}

int main(int, char** arguments) {
    version = arguments[1];
    if (std::strstr(version, "no cookie") == nullptr) std::memcpy(_PyRuntime, "xdebugpy", sizeof(long));
    _PyRuntime[2] = std::strstr(version, "free-threading") != nullptr ? 1 : 0;
    CUcontext context = nullptr;
    CUmodule module = nullptr;
    CUfunction kernel = nullptr;
    CHECK(cuInit(0));
    CHECK(cuDevicePrimaryCtxRetain(&context, 0));
    CHECK(cuCtxSetCurrent(context));
    CHECK(cuModuleLoadData(&module, ptx));
    CHECK(cuModuleGetFunction(&kernel, module, "culprit"));
    CHECK(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr));  // <- launch
    CHECK(cuCtxSynchronize());
}
