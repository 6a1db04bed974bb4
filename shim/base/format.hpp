// Formatting that is safe in a signal handler. A format is given as FMT_COMPILE("..."), so a bad one does not compile.
// That takes only fmt's templates. The rest of fmt, which allocates and throws, is not linked, even by FMT_HEADER_ONLY:
// its error class would bring in the C++ library's constructors.
#pragma once

#define FMT_ASSERT(condition, message) static_cast<void>(sizeof(condition))

#include <fmt/compile.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <span>
#include <string_view>

namespace cudiag::shim {

// fmt would check a C string for null, and throw.
template <typename T>
using Formatted = std::conditional_t<std::is_convertible_v<T, const char*>, std::string_view, T>;

// Writes as much as fits before a terminator.
template <typename Format, typename... Values>
std::string_view format_into(std::span<char> text, const Format& format, const Values&... values) {
    char* end = fmt::format_to_n(text.data(), text.size() - 1, format, Formatted<Values>(values)...).out;
    *end = '\0';
    return {text.data(), end};
}

// Writes one line to descriptor 2.
template <typename Format, typename... Values>
void say(const Format& format, const Values&... values) {
    constexpr std::size_t prefix = 8;
    std::array<char, 1024> line{"cudiag: "};
    const std::size_t end = prefix + format_into(std::span(line).subspan(prefix), format, values...).size();
    line[end] = '\n';
    syscall(SYS_write, STDERR_FILENO, line.data(), end + 1);
}

}  // namespace cudiag::shim
