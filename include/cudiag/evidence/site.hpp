// Places in a program.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace cudiag {

struct Frame {
    std::string function;
    std::string file;  // empty without debug information
    int line = 0;
    std::string binary;              // empty for Python
    std::string source;              // the text of the line, for the user's frame
    int column = 0, end_column = 0;  // the first and last byte of what is being evaluated, from 1; 0 if not known
    std::string offset;              // 0x1a2b, in `binary`, for a frame with no line
};

// An nn.Module.
struct Layer {
    std::string path;  // as named_modules() of the outermost one gives it
    std::string type, outermost_type;
};

// One of the operations that torch.compile made a kernel of.
struct FusedOperation {
    std::string name;  // embedding
    std::optional<Frame> place;
    bool is_users = false;  // else `place` is in a library
    bool checks_indices = false;
    std::optional<std::int64_t> indexed;  // the size of the dimension that it looks up
    std::optional<int> index_parameter;   // which of the kernel's parameters holds its indices, from 0
};

// A place in the program. Stacks are innermost first.
struct Site {
    std::vector<Frame> python, native;
    std::optional<Frame> user;  // the innermost frame of the user's own code
    std::string autograd_node;
    std::string operation;         // of PyTorch, as it was called: gelu_backward
    std::optional<Frame> forward;  // in the backward pass, the user's line of the forward operation
    // For a kernel of the backward pass, these two are its forward operation's.
    std::optional<Frame> library;  // the innermost frame of a library that the user's line called, other than PyTorch
    Layer layer;
    bool is_recomputation = false;  // a checkpointed forward pass, run again during backward()
    bool is_compiled = false;       // by torch.compile
    std::vector<FusedOperation> fused;
    std::vector<Frame> callers;  // the user's first few frames outside `user`, if that is native code
};

}  // namespace cudiag
