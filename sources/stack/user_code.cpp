#include "sources/stack/user_code.hpp"

#include <re2/re2.h>

#include <algorithm>

#include "names/libraries.hpp"
#include "names/symbols.hpp"
#include "sources/stack/pytorch_frames.hpp"
#include "support/system/files.hpp"
#include "support/text/pattern.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

constexpr std::string_view stub_prefix = "__device_stub_";

bool is_standard_python(const std::string& path) {
    static const RE2 standard(R"(^<frozen |/lib(64)?/python3\.\d+t?/)");
    return RE2::PartialMatch(path, standard) && package_folder(path).empty();
}

// Inductor compiles its launcher from a string.
bool is_generated_by_pytorch(const Frame& frame) {
    static const Pattern generated(R"(torchinductor_|<eval_with_key>)");
    return generated.is_in(frame.file) || is_inductors_file(frame.file) ||
           (frame.file == "<string>" && frame.function == "launcher");
}

// torch.compile rewrites a function to call its compiled graph, and that call has the line of the `def`.
std::vector<Frame> without_rewritten(const std::vector<Frame>& python) {
    std::vector<Frame> kept;
    bool is_graph_inside = false;
    for (std::size_t index = 0; index < python.size(); ++index) {
        const bool is_rewritten = is_graph_inside && python[index - 1].file.ends_with("torch/_dynamo/eval_frame.py");
        if (!is_rewritten) kept.push_back(python[index]);
        is_graph_inside = is_generated_by_pytorch(python[index]) || (is_graph_inside && !is_rewritten);
    }
    return kept;
}

bool is_system_binary(const Frame& frame) {
    static const RE2 system(
        R"(^(/usr)?/lib(64)?/|/lib(c|m|dl|pthread|stdc\+\+|gcc_s|gomp|ffi|[a-z]+san|cudiag)[-.][^/]*$)");
    return frame.binary.empty() || RE2::PartialMatch(frame.binary, system) || is_nvidia_library(frame.binary) ||
           is_interpreter(frame) || is_standard_python(frame.binary);
}

bool is_generated_by_nvcc(const Frame& frame) {
    return contains(frame.function, stub_prefix) || frame.file.ends_with(".stub.c");
}

bool is_library_source(const std::string& file) {
    static const RE2 headers(
        R"(^/usr/include/|/include/(.*/)?(c\+\+|crt|cccl|cub|thrust|cuda|ATen|c10|torch|pybind11)/|/cuda_runtime\w*\.h$)"
        R"(|/(Kokkos\w*_\w+\.hpp|RAJA/.*\.hpp)$|/include/(cutlass|cute)/)");
    return RE2::PartialMatch(file, headers) || !package_folder(file).empty();
}

// Without debug information only the name tells.
bool is_library_function(const Frame& frame) {
    static const RE2 names("^(thrust|cub|Kokkos|RAJA|cutlass|cuda|std|__gnu_cxx)::|^_start$");
    return frame.file.empty() && RE2::PartialMatch(frame.function, names);
}

bool is_runtime_function(const Frame& frame) {
    static const RE2 names("^(__cuda|libcudart_static_|cuda[A-Z])");
    return frame.file.empty() && RE2::PartialMatch(frame.function, names);
}

// The frames outside a statically linked runtime and nvcc's stubs, up to the Python interpreter.
std::vector<Frame> native_callers(const Site& site, const std::string& kernel) {
    const auto end = site.python.empty() ? site.native.end() : std::ranges::find_if(site.native, is_interpreter);
    const auto last_generated =
        std::find_if(std::make_reverse_iterator(end), site.native.rend(),
                     [](const Frame& frame) { return is_runtime_function(frame) || is_generated_by_nvcc(frame); });
    std::vector<Frame> callers(last_generated.base(), end);
    std::erase_if(callers, [](const Frame& frame) {
        return is_system_binary(frame) || is_library_source(frame.file) || is_library_function(frame);
    });
    // nvcc also defines a host function with the kernel's own name, at the kernel's own line.
    const bool starts_in_kernel =
        !callers.empty() && !kernel.empty() && base_name(callers.front().function) == base_name(demangle(kernel));
    if (starts_in_kernel) callers.erase(callers.begin());
    // An installed package is the user's if they built it, as its sources then are on this machine.
    std::erase_if(callers,
                  [](const Frame& frame) { return !package_folder(frame.binary).empty() && !is_file(frame.file); });
    return callers;
}

template <typename Predicate>
std::optional<Frame> first_of(const std::vector<Frame>& frames, Predicate predicate) {
    const auto found = std::ranges::find_if(frames, predicate);
    return found != frames.end() ? std::optional(*found) : std::nullopt;
}

// "transformers"; empty for a file that is not installed.
std::string package_of(const Frame& frame) { return std::string(file_name(package_folder(frame.file))); }

// These start a program or wrap its functions, and hold no model.
bool is_plumbing(const Frame& frame) {
    static const Pattern packages(
        R"(torch|functorch|triton|accelerate|_?pytest|pluggy|ipykernel\w*|IPython|traitlets|tornado|click|typer|fire|absl|)"
        R"(hydra|omegaconf|jsonargparse|tyro|ray|submitit|wandb|mlflow|optuna|coverage|debugpy|pydev\w*|wrapt|decorator|)"
        R"(typing_extensions|tqdm|anyio|uvloop|uvicorn|gunicorn|starlette|fastapi|flask|werkzeug|celery|joblib|cudiag)");
    const std::string package = package_of(frame);
    return is_standard_python(frame.file) || frame.file.starts_with('<') || is_generated_by_pytorch(frame) ||
           packages.is_all_of(package.substr(0, package.find('.')));
}

// These run the user's model, and may do so in a thread or process that they started.
bool is_trainer(const Frame& frame) {
    static const Pattern packages(
        "transformers|diffusers|trl|peft|timm|lightning|pytorch_lightning|deepspeed|ignite|keras");
    return packages.is_all_of(package_of(frame));
}

bool is_script(const Frame& frame) {
    return frame.file == "<frozen runpy>" || frame.file.ends_with("/runpy.py") ||
           (contains(frame.file, "/bin/") && frame.function == "<module>");
}

// With all of the program installed, the user's package is the one that was started.
std::optional<Frame> innermost_of_started_package(const std::vector<Frame>& python, const OwnCode& own) {
    const auto started = std::find_if(python.rbegin(), python.rend(), [&](const Frame& frame) {
        return !package_of(frame).empty() && !is_plumbing(frame) && !is_trainer(frame) &&
               own.says_of(frame.file).value_or(true);
    });
    if (started == python.rend()) return std::nullopt;
    return first_of(python, [&](const Frame& frame) {
        return package_of(frame) == package_of(*started) && own.says_of(frame.file).value_or(true);
    });
}

}  // namespace

bool is_users_file(std::string path) {
    static const Pattern installed(
        R"((?i)(?:site|dist)-packages/|/numba/cuda/|/lib(?:64)?/python\d|python\d*/lib/|/envs/[^/]+/lib/)"
        R"(|conda\d*/lib/|/bin/[\w-]+$|^<(?:frozen|decorator|template)|\.pyx$|^torch/)"
        R"(|/transformers_modules/|/torch/hub/|/\.julia/|^\./[a-z]+\.jl$|/julia/(?:base|stdlib)/)");
    std::ranges::replace(path, '\\', '/');
    return !path.empty() && !installed.is_in(path);
}

bool is_inductors_file(const std::string& path) {
    static const Pattern hashed(R"(/[a-z2-7]{2}/c[a-z2-7]{51}\.py$)");
    return hashed.is_in(path);
}

bool is_users_python(const std::string& path, const OwnCode& own) {
    return own.says_of(path).value_or(is_users_file(path));
}

bool is_users_quoted_source(const std::string& path) {
    static const Pattern framework(
        R"((?i)aten|c10|torch|THC|tensorflow|xla|jax|paddle|mxnet|mshadow|caffe|onnxruntime|ggml|nccl|cudf|rmm|)"
        R"(cub/|thrust|xgboost|cupy|opencv|vllm|^/usr/|include/|^(?:misc|transport|graph)/|^\w+\.cc$)");
    return is_users_file(path) && !framework.is_in(path);
}

std::optional<Frame> users_python_frame(const std::vector<Frame>& python, const OwnCode& own) {
    // Libraries compile code from strings too, and multiprocessing starts its workers with one.
    const bool is_python_dash_c =
        !python.empty() && python.back().file == "<string>" && !passes_through(python, "spawn.py", "spawn_main");
    const std::vector<Frame> frames = without_rewritten(python);
    auto users = first_of(frames, [&](const Frame& frame) {
        return !is_generated_by_pytorch(frame) &&
               (frame.file == "<string>" ? is_python_dash_c : is_users_python(frame.file, own));
    });
    if (users || python.empty() || !is_script(python.back())) return users;
    return innermost_of_started_package(frames, own);
}

std::optional<Frame> find_library_frame(const Site& site) {
    if (!site.user || !site.user->binary.empty()) return std::nullopt;
    for (const Frame& frame : without_rewritten(site.python)) {
        if (frame.file == site.user->file) break;
        if (frame.file.ends_with("torch/autograd/__init__.py")) break;  // whoever called backward() is no model
        if (!is_plumbing(frame)) return frame;
    }
    return std::nullopt;
}

std::optional<Frame> find_user_frame(const Site& site, const std::string& kernel, const OwnCode& own) {
    const std::vector<Frame> native = native_callers(site, kernel);
    if (auto frame = first_of(native, [](const Frame& one) { return !one.file.empty(); })) return frame;
    if (auto frame = users_python_frame(site.python, own)) return frame;
    if (auto frame = innermost_of_started_package(site.python, own)) return frame;
    // Failing all that, whatever calls PyTorch is the nearest thing.
    const auto is_application = [](const Frame& frame) {
        return !is_standard_python(frame.file) && !is_generated_by_pytorch(frame) &&
               !package_folder(frame.file).ends_with("/torch");
    };
    if (auto frame = first_of(site.python, is_application)) return frame;
    return native.empty() ? std::nullopt : std::optional(native.front());
}

std::vector<Frame> find_callers(const Site& site, const std::string& kernel, const OwnCode& own) {
    // In a stripped program the first few are nvcc's stubs, which cannot be told from the rest.
    constexpr std::size_t most_named = 3, most_stripped = 8;
    if (!site.user || site.user->binary.empty()) return {};
    std::vector<Frame> callers = native_callers(site, kernel);
    if (!site.user->file.empty()) std::erase_if(callers, [](const Frame& frame) { return frame.file.empty(); });
    // The user's own frame, and those of a function that calls itself.
    const auto repeats = std::ranges::unique(callers, {}, [](const Frame& frame) { return place_of(frame); });
    callers.erase(repeats.begin(), repeats.end());
    if (!callers.empty()) callers.erase(callers.begin());
    const std::optional<Frame> python = users_python_frame(site.python, own);
    const bool is_stripped = site.user->file.empty() && site.user->function.empty();
    callers.resize(std::min(callers.size(), (is_stripped ? most_stripped : most_named) - (python ? 1 : 0)));
    if (python) callers.push_back(*python);
    return callers;
}

std::string kernel_of_stub(const std::vector<Frame>& native) {
    const auto stub = first_of(native, [](const Frame& frame) { return frame.function.starts_with(stub_prefix); });
    return stub ? stub->function.substr(stub_prefix.size()) : "";
}

bool is_inside_launch(const std::vector<Frame>& native) {
    return std::ranges::any_of(native, [](const Frame& frame) {
        return frame.function.starts_with(stub_prefix) ||
               contains_any(frame.function, {"cudaLaunchKernel", "cudaLaunchCooperativeKernel"});
    });
}

}  // namespace cudiag
