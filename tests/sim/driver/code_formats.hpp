// What a cubin or PTX text says of its kernels and variables.
#pragma once

#include <elf.h>

#include <cstring>

#include "driver/image.hpp"

namespace sim {

template <typename T>
T read(const char* bytes, std::size_t offset = 0) {
    T value;
    std::memcpy(&value, bytes + offset, sizeof value);
    return value;
}

namespace cubin {
Elf64_Shdr section_at(const char* elf, std::size_t index);
std::optional<Elf64_Shdr> find_section(const char* elf, const std::string& name);
std::optional<std::vector<Parameter>> parameters(const char* elf, const std::string& kernel);
Resources resources(const char* elf, const std::string& kernel);
std::optional<Variable> variable(const char* elf, const std::string& name);
}  // namespace cubin

namespace ptx {
std::optional<std::vector<Parameter>> parameters(const std::string& text, const std::string& kernel);
Resources resources(const std::string& text, const std::string& kernel);
std::optional<Variable> variable(const std::string& text, const std::string& name);
}  // namespace ptx

}  // namespace sim
