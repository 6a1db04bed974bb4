// How the parts of the record name their texts and stacks.
#pragma once

#include <cstdint>

namespace cudiag::record {

// The offset of a Blob in Record::arena; 0 is none.
using Ref = std::uint32_t;

struct Site {
    Ref native;  // return addresses, innermost first
    Ref python;  // PythonFrames, innermost first
};

// An nn.Module.
struct Layer {
    Ref path;  // within the outermost one; none for that one itself
    Ref type, outermost_type;
};

// The first launch after an autograd node was made. If the node's operation launched nothing, it is a later one's.
struct Forward {
    Site site;
    Ref layer;
};

// Where a call stands in a PyTorch model.
struct InModel {
    Ref layer;    // the innermost one that this thread is running
    Ref forward;  // of the autograd node that this thread is running
};

}  // namespace cudiag::record
