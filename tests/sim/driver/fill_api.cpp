// The forms of a fill. None waits for the GPU, unless it is synchronous and fills host memory.
#include <optional>

#include "driver/captures.hpp"
#include "driver/memory.hpp"
#include "driver/streams.hpp"

using namespace sim;

namespace {

template <typename Element>
void fill(CUdeviceptr address, std::size_t pitch, Element value, std::size_t width, std::size_t height,
          std::optional<CUstream> handle = std::nullopt) {
    if (width * height == 0) return;
    const StreamPointer stream = stream_of(handle.value_or(nullptr));
    enqueue_work(stream, work_of({.type = CU_GRAPH_NODE_TYPE_MEMSET,
                                  .memset = {address, pitch, value, sizeof value, width, height}}));
    if (!handle && !is_device_address(address)) synchronize(stream);
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): Element is a type
#define DEFINE_FILLS(bits, Element)                                                                             \
    CUresult cuMemsetD##bits##_v2(CUdeviceptr address, Element value, std::size_t count) {                      \
        API({ fill(address, 0, value, count, 1); });                                                            \
    }                                                                                                           \
    CUresult cuMemsetD##bits##Async(CUdeviceptr address, Element value, std::size_t count, CUstream stream) {   \
        API({ fill(address, 0, value, count, 1, stream); });                                                    \
    }                                                                                                           \
    CUresult cuMemsetD2D##bits##_v2(CUdeviceptr address, std::size_t pitch, Element value, std::size_t width,   \
                                    std::size_t height) {                                                       \
        API({ fill(address, pitch, value, width, height); });                                                   \
    }                                                                                                           \
    CUresult cuMemsetD2D##bits##Async(CUdeviceptr address, std::size_t pitch, Element value, std::size_t width, \
                                      std::size_t height, CUstream stream) {                                    \
        API({ fill(address, pitch, value, width, height, stream); });                                           \
    }
// NOLINTEND(bugprone-macro-parentheses)

extern "C" {
DEFINE_FILLS(8, unsigned char)
DEFINE_FILLS(16, unsigned short)
DEFINE_FILLS(32, unsigned)
}
