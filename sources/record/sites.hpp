// Gives a record's addresses and stacks their names.
#pragma once

#include "cudiag/evidence/calls.hpp"
#include "sources/binary/symbolizer.hpp"
#include "sources/compiled/compiler_cache.hpp"
#include "sources/record/view.hpp"
#include "sources/stack/own_code.hpp"

namespace cudiag {

class RecordSites {
public:
    RecordSites(const RecordView& view, Symbolizer& symbolizer);

    // `python_caller` is the stack of a thread that this one works for.
    Site site(record::Site recorded, const std::string& kernel = "", record::Ref python_caller = 0);

    // Adds the operations that it stands for, if the site is in code that torch.compile generated.
    void look_into_compiled_graph(Site& site);

    // The user's line, but for an object's own allocation or free, the line where that object is made or ends.
    std::optional<Frame> owner_of_memory(record::Site recorded);

    std::optional<Frame> users_line_in(std::vector<Frame> python);

    std::vector<Frame> python_stack(record::Ref ref) const;

    // From the host's function of that name, or else from nvcc's stub. Empty without their debug information.
    DeclaredKernel declaration_of(record::Site launch, const std::string& kernel);

    // Names the global or static variable that it points into, if there is one.
    void name_variable(PointerArgument& pointer);

    // Nothing if the image was not part of a loaded file.
    std::optional<GpuCode> code_at(std::uint64_t image) const;

    // Every file that the process had loaded.
    std::vector<std::string> binaries() const;

private:
    struct Module {
        record::Ref position;
        record::Module range;
        std::string path;
    };

    const Module* module_at(std::uint64_t address, record::Ref recorded_at) const;
    std::vector<Frame> native_stack(record::Ref ref);
    void present(Frame& frame);

    const RecordView& view_;
    Symbolizer& symbolizer_;
    std::string working_folder_;
    OwnCode own_;
    CompilerCache compiler_cache_;
    std::vector<Module> modules_;  // newest first
    std::map<std::pair<std::string, int>, std::string> source_lines_;
};

}  // namespace cudiag
