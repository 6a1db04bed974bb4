#include "process/variables.hpp"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>

#include "cudiag/secret_names.hpp"
#include "record/writer.hpp"

namespace cudiag::shim {
namespace {

constexpr auto allowed_prefixes = std::to_array<std::string_view>({
    "CUDA_",
    "CUBLAS_",
    "CUBLASLT_",
    "CUDNN_",
    "NCCL_",
    "NVIDIA_VISIBLE_DEVICES=",
    "NVIDIA_DRIVER_CAPABILITIES=",
    "NVIDIA_TF32_OVERRIDE=",
    "PYTORCH_CUDA_",
    "PYTORCH_ALLOC_CONF=",
    "PYTORCH_NO_CUDA_MEMORY_CACHING=",
    "PYTORCH_NVML_BASED_CUDA_CHECK=",
    "TORCH_CUDA_",
    "TORCH_CUDNN_",
    "TORCH_NCCL_",
    "TF_FORCE_GPU_ALLOW_GROWTH=",
    "XLA_PYTHON_CLIENT_",
    "LD_LIBRARY_PATH=",
    "LD_PRELOAD=",
    "CONDA_PREFIX=",
    "VIRTUAL_ENV=",
    "SLURM_JOB_ID=",
    "SLURM_JOB_GPUS=",
    "SLURM_STEP_GPUS=",
    "SLURM_GPUS_ON_NODE=",
    "PBS_JOBID=",
    // What a report that is to be posted must hide.
    "HOME=",
    "USER=",
    "LOGNAME=",
});

std::array<char, 16 << 10> text;
Word recorded_hash;
SpinLock lock;

// Only this process knows the secrets of its environment, which `cudiag` could not tell from other words.
Ref keep_without_secrets(std::size_t size) {
    for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
        const char* sign = std::strchr(*entry, '=');
        if (sign == nullptr) continue;
        const std::string_view value = sign + 1;
        if (!holds_secret({*entry, sign}, value)) continue;
        while (void* found = memmem(text.data(), size, value.data(), value.size())) {
            if (value.find_first_not_of('*') == std::string_view::npos) break;
            std::memset(found, '*', value.size());
        }
    }
    return failure_arena().intern(text.data(), size);
}

// System calls, because open() and read() are cancellation points and the lock is held.
std::size_t read_command() {
    const long file = syscall(SYS_openat, AT_FDCWD, "/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
    if (file < 0) return 0;
    const long size = syscall(SYS_read, file, text.data(), text.size());
    syscall(SYS_close, file);
    return static_cast<std::size_t>(std::max(size, 0L));
}

std::size_t read_variables() {
    std::size_t size = 0;
    for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
        const std::string_view variable = *entry;
        const auto allows = [&](std::string_view prefix) { return variable.starts_with(prefix); };
        if (std::ranges::none_of(allowed_prefixes, allows) || size + variable.size() >= text.size()) continue;
        std::memcpy(&text[size], *entry, variable.size() + 1);
        size += variable.size() + 1;
    }
    return size;
}

}  // namespace

void record_variables() {
    const std::unique_lock guard(lock, std::try_to_lock);
    if (!guard.owns_lock()) return;
    const KeepErrno keep_errno;
    record::Header& header = the_record().header;
    if (header.command == 0) header.command = keep_without_secrets(read_command());
    const std::size_t size = read_variables();
    const Word hash = hash_bytes(text.data(), size);
    if (header.variables != 0 && hash == recorded_hash) return;
    recorded_hash = hash;
    if (const Ref kept = keep_without_secrets(size)) header.variables = kept;
}

}  // namespace cudiag::shim
