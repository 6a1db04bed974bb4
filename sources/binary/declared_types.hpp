// What debug information says of a function's parameters.
#pragma once

#include <elfutils/libdw.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cudiag/signature.hpp"

namespace cudiag {

// A pointer or a number within a parameter, or the whole of one.
struct Field {
    std::string path;  // ".rows[2]"; empty for the whole parameter
    std::string type;
    std::uint64_t offset = 0, size = 0;
    std::optional<ScalarType::Kind> number;  // nothing for a pointer
    std::uint64_t element_bytes = 0;         // of what a pointer points to
    bool is_captured = false;                // by a lambda
    bool is_opaque = false;                  // a union, which may hold anything
};

struct DeclaredParameter {
    std::string name;
    std::uint64_t size = 0;
    std::vector<Field> fields;
    bool is_whole = true;  // else it has parts that `fields` leaves out, and that may be pointers
};

struct DeclaredKernel {
    std::vector<DeclaredParameter> parameters;
    bool has_dynamic_shared = false;
};

// A reference stands for what it refers to, since that is how nvcc's stubs take a struct.
std::vector<DeclaredParameter> parameters_of(Dwarf_Die* function);

}  // namespace cudiag
