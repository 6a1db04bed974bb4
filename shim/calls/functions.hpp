// The watched functions, generated from api/functions.tsv.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "cudiag/api.hpp"

namespace cudiag::shim {

struct Function {
    std::uint32_t name_offset;  // not a pointer, which every process would have to relocate at start
    Library library;
    std::uint8_t stack_words;
    bool returns_status;

    const char* name() const;
    // The name without its ABI and per-thread-stream suffixes.
    std::string_view family() const;
    bool has_per_thread_suffix() const;
};

struct Export {
    const Function& function;
    const char* version;  // null for the hook that serves unversioned references
};

const Function* find_function(std::string_view name);
Export export_at(std::size_t binding);

}  // namespace cudiag::shim
