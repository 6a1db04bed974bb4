#include "sources/record/sites.hpp"

#include <ranges>

#include "names/symbols.hpp"
#include "sources/binary/constants.hpp"
#include "sources/binary/gpu_images.hpp"
#include "sources/binary/versions.hpp"
#include "sources/record/kernel_source.hpp"
#include "sources/stack/pytorch_frames.hpp"
#include "sources/stack/user_code.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

// A stored record can be read again with another idea of whose code is whose.
OwnCode own_code_of(const RecordView& view) {
    const std::string now = variable(OwnCode::variable_name);
    return OwnCode(!now.empty() ? now : text_named(view.variables(view.header().variables), OwnCode::variable_name));
}

DeclaredKernel with_source(std::vector<DeclaredParameter> parameters, const Frame& kernel) {
    const KernelSource source = read_kernel_source(start_of_file(kernel.file), base_name(kernel.function), kernel.line);
    for (std::size_t index = 0; index < parameters.size(); ++index) {
        if (parameters[index].name.starts_with("__cuda_"))
            parameters[index].name = source.parameters.size() == parameters.size() ? source.parameters[index] : "";
    }
    return {std::move(parameters), source.declares_dynamic_shared};
}

}  // namespace

RecordSites::RecordSites(const RecordView& view, Symbolizer& symbolizer)
    : view_(view),
      symbolizer_(symbolizer),
      working_folder_(view.text(view.header().working_folder)),
      own_(own_code_of(view)),
      compiler_cache_(working_folder_) {
    for (record::Ref ref = view.header().modules; ref != 0;) {
        const auto module = view.value<record::Module>(ref);
        if (!module) break;
        const std::string path = view.text(module->path);
        modules_.push_back(
            {ref, *module, path.empty() ? "" : (fs::path(working_folder_) / path).lexically_normal().string()});
        ref = module->previous < ref ? module->previous : 0;
    }
}

const RecordSites::Module* RecordSites::module_at(std::uint64_t address, record::Ref recorded_at) const {
    const Module* later = nullptr;
    for (const Module& module : modules_) {
        if (address < module.range.begin || address >= module.range.end) continue;
        if (module.position < recorded_at) return &module;
        later = &module;
    }
    return later;
}

std::vector<Frame> RecordSites::native_stack(record::Ref ref) {
    std::vector<Frame> frames;
    for (const std::uint64_t return_address : view_.list<std::uint64_t>(ref)) {
        const std::uint64_t call = return_address - 1;
        const Module* module = module_at(call, ref);
        if (module == nullptr || file_name(module->path) == "libcudiag.so") continue;
        const std::vector<Frame>& found = symbolizer_.frames_at(module->path, call - module->range.bias);
        frames.insert(frames.end(), found.begin(), found.end());
    }
    return frames;
}

std::vector<Frame> RecordSites::python_stack(record::Ref ref) const {
    std::vector<Frame> frames;
    const auto recorded = view_.list<record::PythonFrame>(ref);
    const auto words = view_.list<record::Ref>(ref);
    const bool has_spans = words.size() * sizeof(record::Ref) > recorded.size() * sizeof(record::PythonFrame);
    const auto spans = view_.list<record::PythonSpan>(has_spans ? words.back() : 0);
    for (const auto& frame : recorded) {
        const auto span = frames.size() < spans.size() ? spans[frames.size()] : record::PythonSpan{};
        frames.push_back({.function = view_.text(frame.function),
                          .file = view_.text(frame.file),
                          .line = frame.line,
                          .column = span.end != 0 ? span.begin + 1 : 0,
                          .end_column = span.end});
    }
    return frames;
}

// Adds the line's text, and shortens a path within the folder that the program started in.
void RecordSites::present(Frame& frame) {
    if (frame.file.empty() || frame.file.starts_with('<')) return;
    const fs::path path = (fs::path(working_folder_) / frame.file).lexically_normal();
    const auto [known, is_new] = source_lines_.try_emplace({path, frame.line});
    if (is_new) known->second = line_of_file(path, frame.line);
    frame.source = known->second;
    const std::string folder = working_folder_ + "/";
    frame.file = path.string().starts_with(folder) ? path.string().substr(folder.size()) : path.string();
}

Site RecordSites::site(record::Site recorded, const std::string& kernel, record::Ref python_caller) {
    Site site{.python = python_stack(recorded.python), .native = native_stack(recorded.native)};
    // The caller of backward() is known from its launch of the first gradient, and has since left that function.
    std::ranges::copy_if(python_stack(python_caller), std::back_inserter(site.python),
                         [](const Frame& frame) { return frame.function != "_make_grads"; });
    const std::string launched = kernel.empty() ? kernel_of_stub(site.native) : kernel;
    site.user = find_user_frame(site, launched, own_);
    site.callers = find_callers(site, launched, own_);
    for (Frame& caller : site.callers) present(caller);
    site.library = find_library_frame(site);
    if (site.user) present(*site.user);
    if (site.library) present(*site.library);
    site.operation = find_operation(site.native);
    site.is_recomputation = is_recomputation(site.python);
    site.autograd_node = find_autograd_node(site.native);
    return site;
}

void RecordSites::look_into_compiled_graph(Site& site) {
    auto operations = compiler_cache_.operations_at(site.python, own_);
    if (!operations) return;
    site.is_compiled = true;
    site.fused = std::move(*operations);
    for (FusedOperation& operation : site.fused) {
        if (operation.place) present(*operation.place);
    }
    if (passes_through(site.python, "_aot_autograd/runtime_wrappers.py", "backward"))
        site.autograd_node = "CompiledFunctionBackward";
    // The modules within the graph have no frames, and torch.compile's wrapper is no part of the model.
    if (site.layer.path == "_orig_mod") site.layer = {};
}

std::optional<Frame> RecordSites::owner_of_memory(record::Site recorded) {
    Site outer = site(recorded);
    const auto makes_or_ends_object = [](const Frame& frame) {
        const std::vector<std::string> scopes = split(frame.function, ':');  // "A::A" gives A, nothing, A
        return scopes.size() > 2 && (scopes.back().starts_with('~') || scopes.back() == scopes[scopes.size() - 3]);
    };
    if (!outer.user || !makes_or_ends_object(*outer.user)) return outer.user;
    std::erase_if(outer.native, makes_or_ends_object);
    std::optional<Frame> caller = find_user_frame(outer, "", own_);
    if (!caller || caller->file.empty()) return outer.user;
    present(*caller);
    return caller;
}

std::optional<Frame> RecordSites::users_line_in(std::vector<Frame> python) {
    std::optional<Frame> user = find_user_frame({.python = std::move(python)}, "", own_);
    if (user) present(*user);
    return user;
}

DeclaredKernel RecordSites::declaration_of(record::Site launch, const std::string& kernel) {
    constexpr std::size_t deepest = 24;
    const std::string wanted = base_name(demangle(kernel));
    std::vector<DeclaredParameter> of_stub;
    const auto stack = view_.list<std::uint64_t>(launch.native);
    for (const std::uint64_t return_address : stack | std::views::take(deepest)) {
        const Module* module = module_at(return_address - 1, launch.native);
        if (module == nullptr || file_name(module->path) == "libcudiag.so") continue;
        const std::uint64_t call = return_address - 1 - module->range.bias;
        const std::vector<Frame>& frames = symbolizer_.frames_at(module->path, call);
        for (std::size_t index = 0; index < frames.size(); ++index) {
            const bool is_stub = !kernel_of_stub({frames[index]}).empty();
            if (is_stub) of_stub = symbolizer_.parameters_at(module->path, call, index);
            // Without the stub, it is a function of the user's that happens to have the kernel's name.
            if (is_stub || of_stub.empty() || base_name(frames[index].function) != wanted) continue;
            auto declared = symbolizer_.parameters_at(module->path, call, index);
            const auto size = &DeclaredParameter::size;
            if (std::ranges::equal(declared, of_stub, {}, size, size))
                return with_source(std::move(declared), frames[index]);
        }
    }
    for (DeclaredParameter& parameter : of_stub) parameter.name.clear();
    return {of_stub};
}

void RecordSites::name_variable(PointerArgument& pointer) {
    const Module* module = module_at(pointer.address, UINT32_MAX);
    if (module == nullptr) return;
    const auto [symbol, bytes_ahead] = symbolizer_.variable_at(module->path, pointer.address - module->range.bias);
    pointer.variable_bytes = bytes_ahead;
    const std::string name = demangle(symbol);
    pointer.variable = contains(name, ")::") ? name.substr(name.rfind("::") + 2) : name;  // without its function
    pointer.is_device_variable = !symbol.empty() && is_device_variable(module->path, symbol);
}

std::optional<GpuCode> RecordSites::code_at(std::uint64_t image) const {
    const Module* module = module_at(image, UINT32_MAX);
    if (module == nullptr) return std::nullopt;
    const FatBinary found = fat_binary_at(module->path, image - module->range.bias);
    GpuCode code = owner_of(module->path);
    code.archs = targets_of({found});
    code.ptx_version = found.ptx_version;
    return code;
}

std::vector<std::string> RecordSites::binaries() const {
    std::vector<std::string> paths;
    for (const Module& module : std::views::reverse(modules_)) {
        if (std::ranges::find(paths, module.path) == paths.end()) paths.push_back(module.path);
    }
    return paths;
}

}  // namespace cudiag
