#include "names/libraries.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "support/text/pattern.hpp"
#include "support/text/text.hpp"

namespace cudiag {

std::string library_stem(std::string_view path) {
    std::string_view name = file_name(path);
    name = name.substr(0, name.find(".so"));
    const std::size_t dash = name.rfind('-');
    const bool ends_in_hash = dash != std::string_view::npos && name.size() - dash > 6 &&
                              name.find_first_not_of("0123456789abcdef", dash + 1) == std::string_view::npos;
    return std::string(ends_in_hash ? name.substr(0, dash) : name);
}

int library_major(std::string_view path) {
    const std::string_view name = file_name(path);
    const std::size_t start = name.find(".so.");
    int major = 0;
    if (start != std::string_view::npos) std::from_chars(name.data() + start + 4, name.data() + name.size(), major);
    return major;
}

bool is_cuda_library(std::string_view path) {
    constexpr std::array families{"libcudart",  "libcublas",     "libcudnn",    "libcufft",     "libcufile",
                                  "libcupti",   "libcurand",     "libcusolver", "libcusparse",  "libcutensor",
                                  "libnccl",    "libnpp",        "libnvrtc",    "libnvJitLink", "libnvjpeg",
                                  "libnvshmem", "libnvToolsExt", "libnvvm",     "libnvfatbin",  "libcudss"};
    const std::string stem = library_stem(path);
    const bool is_plugin = stem.starts_with("libnccl-");  // of other makers, and tried in vain by most programs
    return contains(file_name(path), ".so") && !is_plugin &&
           (is_driver_library(path) ||
            std::ranges::any_of(families, [&](auto name) { return stem.starts_with(name); }));
}

bool is_driver_library(std::string_view path) {
    const std::string stem = library_stem(path);
    return stem == "libcuda" || stem.starts_with("libnvidia-");
}

bool is_stub(std::string_view path) { return contains(path, "/stubs/"); }

std::string library_family(std::string_view path) {
    const std::string stem = library_stem(path);
    if (stem == "libcublas" || stem == "libcublasLt") return "cuBLAS";
    return stem == "libcudnn" || stem.starts_with("libcudnn_") ? "cuDNN" : "";
}

bool is_nvidia_library(std::string_view path) {
    static const Pattern names(
        R"(^lib(cuda|cudart|cublas|cublasLt|cudnn\w*|cufft|curand|cusolver|cusparse\w*|cupti|nccl|nvrtc|nvJitLink|nvshmem\w*|)"
        R"(cufile\w*|cufftw|cusolverMg|cutensor\w*|nvrtc-builtins|nvjpeg\w*|npp\w+|nvToolsExt|nvvm|nvfatbin|)"
        R"(nvinfer\w*|nccl-net[\w-]*|nvidia-\w+)(-[0-9a-f]+)?\.so)");
    return names.is_in(file_name(path));
}

std::string package_folder(const std::string& path) {
    static const Pattern package(R"(^(.*/(?:site|dist)-packages/[^/]+))");
    return package.capture_in(path);
}

}  // namespace cudiag
