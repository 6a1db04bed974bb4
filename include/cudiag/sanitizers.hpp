// What the sanitizers need in order to run beside a preloaded library.
#pragma once

namespace cudiag {

// ASan refuses to start behind another library, which might define malloc(). The shim does not.
constexpr const char* asan_any_order = "verify_asan_link_order=0";

}  // namespace cudiag
