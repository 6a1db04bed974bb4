// A kernel's parameter types, from its mangled name.
#pragma once

#include <cxxabi.h>

#include <cstdlib>

#include "base/support.hpp"
#include "cudiag/signature.hpp"

namespace cudiag::shim {

class Signature : Pinned {
public:
    explicit Signature(const char* mangled) : text_(demangled(mangled)), list_(text_ != nullptr ? text_ : "") {}
    ~Signature() { std::free(text_); }

    std::span<const std::string_view> parameters() const { return list_.items(); }
    bool lists_parameters() const { return text_ != nullptr && cudiag::lists_parameters(text_); }

private:
    static char* demangled(std::string_view mangled) {
        constexpr std::size_t longest = 600;  // the demangler takes some 70 bytes of the thread's stack for each letter
        const bool is_readable = mangled.starts_with("_Z") && mangled.size() <= longest;
        return is_readable ? abi::__cxa_demangle(mangled.data(), nullptr, nullptr, nullptr) : nullptr;
    }

    char* text_;
    TrailingList list_;
};

}  // namespace cudiag::shim
