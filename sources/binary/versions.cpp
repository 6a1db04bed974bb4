#include "sources/binary/versions.hpp"

#include <re2/re2.h>

#include <fstream>

#include "names/libraries.hpp"
#include "support/system/files.hpp"
#include "support/text/pattern.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

struct Distribution {
    std::string name, version;
    fs::path folder;
};

// A job's processes share their packages, and a folder on a cluster is slow to list.
const std::vector<Distribution>& distributions_in(const fs::path& site_packages) {
    static std::map<fs::path, std::vector<Distribution>> listed;
    static const RE2 information(R"(([\w.]+)-(\d[\w.+!]*?)(?:-py[\d.]+)?\.(?:dist|egg)-info)");
    const auto [known, is_new] = listed.try_emplace(site_packages);
    if (!is_new) return known->second;
    for (const fs::path& folder : entries_of(site_packages)) {
        Distribution found{.folder = folder};
        if (RE2::FullMatch(folder.filename().string(), information, &found.name, &found.version))
            known->second.push_back(found);
    }
    return known->second;
}

// The shared libraries that NVIDIA's wheels installed, with the wheels' versions.
const std::map<fs::path, std::string>& wheel_libraries(const fs::path& site_packages) {
    static std::map<fs::path, std::map<fs::path, std::string>> listed;
    const auto [known, is_new] = listed.try_emplace(site_packages);
    if (!is_new) return known->second;
    for (const Distribution& distribution : distributions_in(site_packages)) {
        if (!distribution.name.starts_with("nvidia_") || !is_file(distribution.folder / "RECORD")) continue;
        std::ifstream record(distribution.folder / "RECORD");
        for (std::string line; std::getline(record, line);) {
            const std::string file = line.substr(0, line.find(','));
            if (contains(file, ".so")) known->second[site_packages / file] = distribution.version;
        }
    }
    return known->second;
}

}  // namespace

std::string library_version(const std::string& path) {
    const fs::path real = real_path(path);
    if (const fs::path package = package_folder(real); !package.empty()) {
        const fs::path site_packages = package.parent_path();
        const auto& libraries = wheel_libraries(site_packages);
        if (const auto found = libraries.find(real); found != libraries.end()) return found->second;
    }
    static const Pattern numbered(R"(\.so\.(\d+(?:\.\d+)*)$)");
    const std::string version = numbered.capture_in(real.string());
    const bool is_only_interface = version == "1";  // libcuda.so.1
    return is_only_interface ? "" : version;
}

std::map<std::string, std::string> package_versions(const std::string& path) {
    std::map<std::string, std::string> versions;
    const fs::path package = package_folder(path);
    if (package.empty()) return versions;
    const std::string name = package.filename().string().substr(0, package.filename().string().find('.'));
    const fs::path site_packages = package.parent_path();
    for (const Distribution& distribution : distributions_in(site_packages)) {
        // cupy comes from cupy_cuda13x, and cuda from cuda_bindings. Two more must be replaced along with torch.
        const std::string_view suffix =
            std::string_view(distribution.name).substr(std::min(name.size(), distribution.name.size()));
        if (distribution.name.starts_with(name) &&
            (suffix.empty() || suffix.starts_with("_cu") || suffix == "_bindings" ||
             (name == "torch" && (suffix == "vision" || suffix == "audio"))))
            versions[distribution.name] = distribution.version;
    }
    return versions;
}

bool is_gpu_framework(const std::string& path) {
    static const Pattern names(
        R"(-packages/(torch\w*|triton|jaxlib|jax_cuda\w+|tensorflow|cupy|numba|cuda|pycuda|onnxruntime|tensorrt\w*|paddle)"
        R"(|vllm|deepspeed|flash_attn\w*|flashinfer|xformers|bitsandbytes|apex|transformer_engine|cudf|cuml|xgboost)"
        R"(|tokenizers|sentencepiece|tiktoken)[/.])");
    return names.is_in(path);
}

std::string pytorch_version_of(const std::string& binary) {
    if (!file_name(binary).starts_with("libtorch") && !file_name(binary).starts_with("libc10")) return "";
    const fs::path module = fs::path(binary).parent_path().parent_path() / "version.py";
    static const Pattern assignment(R"((?m)^__version__\s*=\s*['"]([\w.+]+)['"])");
    return assignment.capture_in(start_of_file(module));
}

GpuCode owner_of(const std::string& binary) {
    GpuCode code{.binary = binary, .version = pytorch_version_of(binary)};
    const std::string package = package_folder(binary);
    code.package = file_name(package).substr(0, file_name(package).find('.'));
    if (!code.version.empty()) {
        code.owner = GpuCode::Owner::pytorch;
    } else if (is_cuda_library(binary) || code.package == "nvidia") {
        code.owner = GpuCode::Owner::nvidia;
    } else if (!package.empty()) {
        code.owner = GpuCode::Owner::package;
    }
    return code;
}

}  // namespace cudiag
