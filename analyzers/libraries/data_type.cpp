// A data type that the GPU is too old for.
#include "analyzers/libraries/libraries.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "analyzers/common/gpus.hpp"
#include "names/archs.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

struct DataType {
    int code;  // cudaDataType's
    const char* name;
    int first_arch;
};

constexpr std::array<DataType, 7> data_types{{{14, "bfloat16", 80},
                                              {15, "complex bfloat16", 80},
                                              {28, "float8_e4m3", 89},
                                              {29, "float8_e5m2", 89},
                                              {31, "float6_e2m3", 100},
                                              {32, "float6_e3m2", 100},
                                              {33, "float4_e2m1", 100}}};

// The positions of cudaDataType values among a function's arguments.
std::vector<std::size_t> type_arguments(std::string_view function) {
    static const std::map<std::string_view, std::vector<std::size_t>> positions{
        {"cublasGemmEx", {8, 11, 15}},
        {"cublasSgemmEx", {8, 11, 15}},
        {"cublasGemmBatchedEx", {8, 11, 15}},
        {"cublasGemmStridedBatchedEx", {8, 12, 17}},
        {"cublasDotEx", {3, 6, 9}},
        {"cublasAxpyEx", {5, 8}},
        {"cublasScalEx", {5}},
        {"cublasNrm2Ex", {3, 6}},
    };
    if (function.ends_with("_64")) function.remove_suffix(3);
    return positions.contains(function) ? positions.at(function) : std::vector<std::size_t>();
}

const DataType* type_beyond(const FailedCall& call, int arch) {
    for (const std::size_t position : type_arguments(call.function)) {
        if (position >= call.arguments.size()) break;
        const auto* type = std::ranges::find(data_types, static_cast<int>(call.arguments[position]), &DataType::code);
        if (type != data_types.end() && arch < type->first_arch) return type;
    }
    return nullptr;
}

}  // namespace

std::optional<Finding> analyze_data_type(const Evidence& evidence, const FailedCall& call) {
    const bool blames_gpu = contains(call.status.name, "ARCH_MISMATCH");
    const Gpu* gpu = gpu_of(evidence.machine, call.device);
    if (gpu == nullptr || gpu->arch == 0 || (!blames_gpu && call.status.name != "CUBLAS_STATUS_NOT_SUPPORTED"))
        return std::nullopt;
    const DataType* type = type_beyond(call, gpu->arch);
    if (type == nullptr && !blames_gpu) return std::nullopt;

    Draft draft("unsupported-dtype", type != nullptr ? Confidence::certain : Confidence::likely, call);
    draft.fact("device_arch", arch_name(gpu->arch)).set("gpu", gpu->name);
    if (type == nullptr) return draft.summary("summary_feature").fix().finding();
    draft.fact("dtype", type->name).fact("needs_arch", arch_name(type->first_arch));
    draft.set("instead", gpu->arch >= data_types.front().first_arch ? "bfloat16" : "float16");
    draft.summary("summary_type").evidence("argument");
    draft.fix(evidence.process.pytorch_version.empty() ? "fix_type" : "fix_pytorch");
    return draft.fix("fix_gpu").finding();
}

}  // namespace cudiag
