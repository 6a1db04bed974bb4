// What an Xid asks of the GPU's user, as NVIDIA's catalogue has it.
#pragma once

#include <cstdint>
#include <string_view>

namespace cudiag {

// From the least to the most.
enum class XidNeed : std::uint8_t {
    nothing,  // no failure of the GPU is shown
    restart,  // the GPU failed under this program, and works again
    reset,
};

// `words` is the line, or any part of it that holds the severity or the recovery action. Monitors give neither.
XidNeed need_after_xid(int code, std::string_view words);

}  // namespace cudiag
