// Return addresses, and the list of loaded files that gives them meaning later.
#pragma once

#include "record/arena.hpp"

namespace cudiag::shim {

constexpr std::size_t deepest_native_stack = 128;

// The stack of the code that called into the shim.
class NativeStack {
public:
    NativeStack();

    // In a signal handler: leaves out the frames above the instruction that was interrupted.
    void begin_at(Word instruction);

    Ref intern(const Arena& arena) const;

    // Identifies the place of this call. A call made beneath it has the same value as its outer_place().
    Word place() const;
    // 0 unless another watched call is in progress further up the stack.
    Word outer_place() const;

private:
    std::size_t skip(std::size_t index, bool inside_shim) const;
    Word place_at(std::size_t index) const;

    std::array<void*, deepest_native_stack> addresses_;
    std::size_t begin_ = 0;
    std::size_t end_ = 0;
};

// Adds files loaded since the last call to the record.
void record_modules();

void reset_modules_after_fork();

}  // namespace cudiag::shim
