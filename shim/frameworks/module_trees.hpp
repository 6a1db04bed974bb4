// The nn.Modules of each model that has run, with their names. A model is read once, through the kernel, since other
// threads may change it. An address can pass to another module, so a name is used only if the words that it was read
// from are unchanged.
#pragma once

#include "cpython/layout.hpp"
#include "record/arena.hpp"

namespace cudiag::shim {

struct NamedModule {
    Ref layer = 0;            // 0 if there is none
    std::uint32_t model = 0;  // stands for its outermost module
};

// `root` and `module` must be alive. Nothing unless the one was seen to hold the other, and still does.
NamedModule find_module(const PythonLayout& layout, Word root, Word module);

// For a module that was found in that model a moment ago, when the model's outermost module may be gone.
NamedModule find_module_again(const PythonLayout& layout, std::uint32_t model, Word module);

// False if models have been read too often of late, or another thread is at it.
bool read_model(const PythonLayout& layout, Word root);

// Whether the instances of its class are modules.
bool is_module(const PythonLayout& layout, Word object);

// Remembers that `place` runs a module which is no part of the model, so that the model is not read again for it.
void note_outsider(Word place);
bool is_outsider(Word place);

}  // namespace cudiag::shim
