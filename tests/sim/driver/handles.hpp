#pragma once

#include <unordered_set>

#include "driver/machine.hpp"

namespace sim {

// The base of an object that programs know by a handle. A stale handle, or one of another type, is refused.
template <typename Object, typename Handle>
class Handled {
public:
    Handled(const Handled&) = delete;
    Handled& operator=(const Handled&) = delete;
    ~Handled() { withdraw(); }

    Handle handle() { return reinterpret_cast<Handle>(this); }

    // For an object that must outlive its handle.
    void withdraw() { live().erase(this); }

    static Object* find(void* handle) {
        return live().contains(handle) ? static_cast<Object*>(static_cast<Handled*>(handle)) : nullptr;
    }

    static Object& of(Handle handle, CUresult otherwise = CUDA_ERROR_INVALID_VALUE) {
        Object* object = find(handle);
        require(object != nullptr, otherwise);
        return *object;
    }

private:
    friend Object;
    Handled() { live().insert(this); }

    static std::unordered_set<const void*>& live() {
        static auto& all = *new std::unordered_set<const void*>;
        return all;
    }
};

}  // namespace sim
