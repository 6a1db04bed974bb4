#include "process/variables.hpp"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>

#include "base/settings.hpp"
#include "base/text.hpp"
#include "cudiag/secret_names.hpp"
#include "frameworks/names.hpp"
#include "process/reporter.hpp"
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
    "LD_LIBRARY_PATH=",
    "LD_PRELOAD=",
    "CONDA_PREFIX=",
    "VIRTUAL_ENV=",
    "SLURM_JOB_ID=",
    "SLURM_JOB_GPUS=",
    "SLURM_STEP_GPUS=",
    "SLURM_GPUS_ON_NODE=",
    "PBS_JOBID=",
    "CUDIAG_USER_CODE=",
    // What a report that is to be posted must hide.
    "HOME=",
    "USER=",
    "LOGNAME=",
});

std::array<char, 16 << 10> text;
Word recorded_hash;
SpinLock variables_lock;

// Only this process knows the secrets of its environment, which `cudiag` could not tell from other words.
Ref keep_without_secrets(std::size_t size) {
    for (const char* entry : Environment()) {
        const char* sign = std::strchr(entry, '=');
        if (sign == nullptr) continue;
        const std::string_view value = sign + 1;
        if (!holds_secret({entry, sign}, value)) continue;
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

// Puts the variables that are wanted in `kept`, each with its terminator, and returns their size.
template <typename Predicate>
std::size_t read_variables(std::span<char> kept, Predicate is_wanted) {
    std::size_t size = 0;
    for (const std::string_view variable : Environment()) {
        if (!is_wanted(variable) || size + variable.size() >= kept.size()) continue;
        keep_text(kept.subspan(size), variable);
        size += variable.size() + 1;
    }
    return size;
}

bool is_allowed(std::string_view variable) {
    return starts_with_any(variable, allowed_prefixes) || starts_with_any(variable, framework_variable_prefixes);
}

}  // namespace

void record_variables() {
    const std::unique_lock guard(variables_lock, std::try_to_lock);
    if (!guard.owns_lock()) return;
    const KeepErrno keep_errno;
    record::Header& header = the_record().header;
    if (header.command == 0) header.command = keep_without_secrets(read_command());
    const std::size_t size = read_variables(text, is_allowed);
    const Word hash = hash_bytes(text.data(), size);
    if (header.variables != 0 && hash == recorded_hash) return;
    recorded_hash = hash;
    if (const Ref kept = keep_without_secrets(size)) header.variables = kept;
}

void record_job_identity() {
    record::Job& job = the_record().job;
    std::array<char, 4096> kept{};
    const std::size_t size = read_variables(kept, [&](std::string_view variable) {
        const std::string_view name = {variable.data(), std::min(variable.find('='), variable.size())};
        if (std::ranges::find(record::job_variables, name) == record::job_variables.end()) return false;
        if (name.ends_with("RANK") || name == "SLURM_STEP_ID" || name == "RAY_JOB_ID") store(job.is_member, 1);
        return true;
    });
    // Not left to the end, which may come in a signal handler.
    if (load(job.is_member) != 0 || settings().keep_record || settings().has_spool) locate_reporter();
    if (const Ref ref = size != 0 ? failure_arena().intern(kept.data(), size) : 0) store(job.variables, ref);
}

}  // namespace cudiag::shim
