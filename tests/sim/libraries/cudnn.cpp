// cuDNN's handles, messages and batch normalisation.
#include "libraries/cudnn.hpp"

#include <utility>

#include "statuses.hpp"

namespace sim::cudnn {
namespace {

thread_local std::array<char, 256> last_reason;

struct TensorDescriptor {
    std::vector<int> sizes;
};

Status normalise(const Handle* handle, const TensorDescriptor* input, const char* kernel, void* result) {
    if (input == nullptr || result == nullptr) return refuse(null_pointer, "xDesc == nullptr || y == nullptr");
    if (input->sizes.size() < 4 || input->sizes.size() > 5) return refuse(bad_param, "xDesc has not 4 or 5 dimensions");
    return launch(handle, kernel, result);
}

Status no_bytes(std::size_t* bytes) {
    *bytes = 0;
    return success;
}

}  // namespace

Status refuse(Status status, const std::string& reason) {
    std::snprintf(last_reason.data(), last_reason.size(), "%s; Reason: %s", describe_status(status).name,
                  reason.c_str());
    return status;
}

Status launch(const Handle* handle, const std::string& kernel, void* result, Status failure) {
    if (handle == nullptr) return refuse(null_pointer, "handle == nullptr");
    return launch_named_kernel(kernel, handle->stream, result) ? success
                                                               : refuse(failure, "the kernel was not launched");
}

extern "C" {

std::size_t cudnnGetVersion() { return 91900; }
std::size_t cudnnGetCudartVersion() { return CUDA_VERSION; }
const char* cudnnGetErrorString(int status) { return describe_status(status).name; }

// Reading the message clears it.
void cudnnGetLastErrorString(char* message, std::size_t size) {
    std::snprintf(message, size, "%s", std::exchange(last_reason, {}).data());
}

Status cudnnCreate(Handle** handle) {
    if (!enter_context()) return refuse(not_initialized, "no device can be used");
    CUdevice device = 0;
    int major = 0;
    int minor = 0;
    if (std::size_t free = 0, total = 0; DRIVER(cuMemGetInfo)(&free, &total) != CUDA_SUCCESS)
        return refuse(internal_error, "the handle's resources were not created");
    DRIVER(cuCtxGetDevice)(&device);
    DRIVER(cuDeviceGetAttribute)(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
    DRIVER(cuDeviceGetAttribute)(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
    *handle = new Handle{.arch = major * 10 + minor};
    return success;
}

Status cudnnDestroy(Handle* handle) {
    delete handle;
    return success;
}

Status cudnnSetStream(Handle* handle, CUstream stream) {
    if (handle == nullptr) return refuse(null_pointer, "handle == nullptr");
    handle->stream = stream;
    return success;
}

Status cudnnGetStream(Handle* handle, CUstream* stream) {
    if (handle == nullptr) return refuse(null_pointer, "handle == nullptr");
    *stream = handle->stream;
    return success;
}

Status cudnnCreateTensorDescriptor(TensorDescriptor** tensor) {
    *tensor = new TensorDescriptor;
    return success;
}

Status cudnnDestroyTensorDescriptor(TensorDescriptor* tensor) {
    delete tensor;
    return success;
}

Status cudnnSetTensorNdDescriptor(TensorDescriptor* tensor, int, int dims, const int* sizes) {
    if (tensor == nullptr) return refuse(null_pointer, "tensorDesc == nullptr");
    if (std::any_of(sizes, sizes + dims, [](int size) { return size <= 0; })) return refuse(bad_param, "dimA[i] <= 0");
    tensor->sizes.assign(sizes, sizes + dims);
    return success;
}

using Any = const void*;

Status cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(Any, int, int, Any, Any, Any, Any, Any,
                                                                std::size_t* bytes) {
    return no_bytes(bytes);
}

Status cudnnGetBatchNormalizationBackwardExWorkspaceSize(Any, int, int, Any, Any, Any, Any, Any, Any, Any,
                                                         std::size_t* bytes) {
    return no_bytes(bytes);
}

Status cudnnGetBatchNormalizationTrainingExReserveSpaceSize(Any, int, int, Any, Any, std::size_t* bytes) {
    return no_bytes(bytes);
}

Status cudnnBatchNormalizationForwardInference(Handle* handle, int, Any, Any, TensorDescriptor* input, Any, Any,
                                               void* result) {
    return normalise(handle, input, "simulated_cudnn_bn_fw_inf", result);
}

Status cudnnBatchNormalizationForwardTrainingEx(Handle* handle, int, int, Any, Any, TensorDescriptor* input, Any, Any,
                                                Any, Any, void* result) {
    return normalise(handle, input, "simulated_cudnn_bn_fw_tr", result);
}

Status cudnnBatchNormalizationBackwardEx(Handle* handle, int, int, Any, Any, Any, Any, TensorDescriptor* input, Any,
                                         Any, Any, Any, Any, Any, Any, Any, void* result) {
    return normalise(handle, input, "simulated_cudnn_bn_bw", result);
}
}

}  // namespace sim::cudnn
