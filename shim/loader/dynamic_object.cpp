#include "loader/dynamic_object.hpp"

namespace cudiag::shim {
namespace {

bool same_text(const char* left, const char* right) {
    for (; *left == *right; ++left, ++right) {
        if (*left == '\0') return true;
    }
    return false;
}

std::uint32_t gnu_hash_of(const char* name) {
    std::uint32_t hash = 5381;
    for (; *name != '\0'; ++name) hash = hash * 33 + static_cast<unsigned char>(*name);
    return hash;
}

}  // namespace

DynamicObject::DynamicObject(ElfW(Addr) bias, const ElfW(Dyn) * dynamic) : bias_(bias), dynamic_(dynamic) {
    for (const ElfW(Dyn)* entry = dynamic; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
        // The loader has relocated some of these entries, depending on the tag and its own version.
        const ElfW(Addr) address = entry->d_un.d_ptr < bias ? entry->d_un.d_ptr + bias : entry->d_un.d_ptr;
        switch (entry->d_tag) {
            case DT_SYMTAB: symbols_ = reinterpret_cast<const ElfW(Sym)*>(address); break;
            case DT_STRTAB: strings_ = reinterpret_cast<const char*>(address); break;
            case DT_GNU_HASH: gnu_hash_ = reinterpret_cast<const std::uint32_t*>(address); break;
            case DT_HASH: sysv_hash_ = reinterpret_cast<const std::uint32_t*>(address); break;
            case DT_VERSYM: symbol_versions_ = reinterpret_cast<const ElfW(Half)*>(address); break;
            case DT_VERDEF: version_definitions_ = reinterpret_cast<const char*>(address); break;
            case DT_SONAME: soname_ = entry; break;
            default: break;
        }
    }
}

const char* DynamicObject::version_of(std::uint32_t index) const {
    if (symbol_versions_ == nullptr || version_definitions_ == nullptr) return nullptr;
    const unsigned wanted = symbol_versions_[index] & 0x7fffU;
    if (wanted <= VER_NDX_GLOBAL) return nullptr;
    for (const char* at = version_definitions_;;) {
        const auto* definition = reinterpret_cast<const ElfW(Verdef)*>(at);
        if (definition->vd_ndx == wanted) {
            return strings_ + reinterpret_cast<const ElfW(Verdaux)*>(at + definition->vd_aux)->vda_name;
        }
        if (definition->vd_next == 0) return nullptr;
        at += definition->vd_next;
    }
}

bool DynamicObject::defines(std::uint32_t index, const char* name, const char* version) const {
    const ElfW(Sym)& symbol = symbols_[index];
    if (symbol.st_shndx == SHN_UNDEF || ELF64_ST_TYPE(symbol.st_info) != STT_FUNC) return false;
    if (!same_text(strings_ + symbol.st_name, name)) return false;
    const char* own_version = version_of(index);
    return version == nullptr || own_version == nullptr || same_text(own_version, version);
}

void* DynamicObject::find(const char* name, const char* version) const {
    const auto address_of = [&](std::uint32_t index) {
        return reinterpret_cast<void*>(bias_ + symbols_[index].st_value);
    };
    if (symbols_ == nullptr || strings_ == nullptr) return nullptr;
    if (gnu_hash_ != nullptr && gnu_hash_[0] != 0) {
        const std::uint32_t bucket_count = gnu_hash_[0];
        const std::uint32_t first_hashed = gnu_hash_[1];
        const std::uint32_t* buckets = gnu_hash_ + 4 + gnu_hash_[2] * (sizeof(ElfW(Addr)) / 4);
        const std::uint32_t* chains = buckets + bucket_count;
        for (std::uint32_t index = buckets[gnu_hash_of(name) % bucket_count]; index != 0; ++index) {
            if (defines(index, name, version)) return address_of(index);
            if ((chains[index - first_hashed] & 1) != 0) break;
        }
    } else if (sysv_hash_ != nullptr) {
        for (std::uint32_t index = 1; index < sysv_hash_[1]; ++index) {
            if (defines(index, name, version)) return address_of(index);
        }
    }
    return nullptr;
}

bool DynamicObject::needs(const DynamicObject& other) const {
    if (other.soname_ == nullptr || dynamic_ == nullptr) return false;
    const char* wanted = other.strings_ + other.soname_->d_un.d_val;
    for (const ElfW(Dyn)* entry = dynamic_; entry->d_tag != DT_NULL; ++entry) {
        if (entry->d_tag == DT_NEEDED && same_text(strings_ + entry->d_un.d_val, wanted)) return true;
    }
    return false;
}

void* next_definition(const char* name, const char* beside) {
    // No lock is needed: the search ends among the objects that were loaded at start and never leave.
    void* earlier = nullptr;
    bool past_shim = false;
    for (const link_map* object = _r_debug.r_map; object != nullptr; object = object->l_next) {
        const DynamicObject symbols(object->l_addr, object->l_ld);
        if (object->l_ld == _DYNAMIC) {
            past_shim = true;
        } else if (void* found = symbols.find(name, nullptr)) {
            if (beside != nullptr && symbols.find(beside, nullptr) == nullptr) continue;
            if (past_shim) return found;
            earlier = found;
        }
    }
    return earlier;  // the shim was loaded after libc, by dlopen()
}

}  // namespace cudiag::shim
