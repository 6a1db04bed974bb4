// Finds in torch.compile's cache what a line of its generated code stands for.
#pragma once

#include <map>

#include "sources/compiled/compiled_graph.hpp"
#include "sources/stack/own_code.hpp"
#include "support/system/files.hpp"

namespace cudiag {

class CompilerCache {
public:
    explicit CompilerCache(fs::path working_folder) : working_folder_(std::move(working_folder)) {}

    // Nothing unless the stack is inside a compiled graph. The places are those of the program that the stack is from.
    std::optional<std::vector<FusedOperation>> operations_at(const std::vector<Frame>& python, const OwnCode& own);

private:
    std::optional<Frame> in_this_program(const Frame& compiled, const std::vector<Frame>& python, const OwnCode& own);
    int line_with(const fs::path& file, const Frame& compiled);

    fs::path working_folder_;
    std::map<fs::path, CompiledGraph> graphs_;
    std::map<fs::path, std::vector<std::string>> sources_;
};

}  // namespace cudiag
