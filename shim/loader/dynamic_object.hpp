// Reads a loaded object's dynamic symbols without the loader and without calling libc:
// dlsym() is hooked before sanitizers and allocators have finished setting up their own hooks.
#pragma once

#include <link.h>

#include <cstdint>

namespace cudiag::shim {

class DynamicObject {
public:
    DynamicObject(ElfW(Addr) bias, const ElfW(Dyn) * dynamic);

    // With a null `version`, any version will do.
    void* find(const char* name, const char* version) const;
    bool needs(const DynamicObject& other) const;

private:
    bool defines(std::uint32_t index, const char* name, const char* version) const;
    const char* version_of(std::uint32_t index) const;

    ElfW(Addr) bias_;
    const ElfW(Dyn) * dynamic_;
    const ElfW(Sym) * symbols_ = nullptr;
    const char* strings_ = nullptr;
    const std::uint32_t* gnu_hash_ = nullptr;
    const std::uint32_t* sysv_hash_ = nullptr;
    const ElfW(Half) * symbol_versions_ = nullptr;
    const char* version_definitions_ = nullptr;
    const ElfW(Dyn) * soname_ = nullptr;
};

// The definition of a libc function that the shim's own hides.
// With `beside`, only a file that defines that too counts.
void* next_definition(const char* name, const char* beside = nullptr);

}  // namespace cudiag::shim
