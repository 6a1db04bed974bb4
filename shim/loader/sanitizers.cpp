#include "cudiag/sanitizers.hpp"

#include <cstddef>

#include "loader/dynamic_object.hpp"

namespace cudiag::shim {
namespace {

char options[4096];  // NOLINT(*-avoid-c-arrays): std::array's members would be instrumented

std::size_t append(std::size_t size, const char* text) {
    for (; text != nullptr && *text != '\0' && size + 1 < sizeof options; ++text) options[size++] = *text;
    options[size] = '\0';
    return size;
}

}  // namespace

// ASan asks before it has set up anything, so this calls no function of libc. A later library's options are kept.
// NOLINTNEXTLINE(bugprone-reserved-identifier, cert-dcl*, readability-identifier-naming): ASan's name
extern "C" [[gnu::visibility("default")]] const char* __asan_default_options() {
    const auto next = reinterpret_cast<const char* (*)()>(next_definition("__asan_default_options", nullptr));
    append(append(append(0, asan_any_order), ":"), next != nullptr ? next() : nullptr);
    return options;
}

}  // namespace cudiag::shim
