#include "analyzers/common/gpus.hpp"

#include <algorithm>

#include "support/text/text.hpp"

namespace cudiag {

const Gpu* gpu_of(const Machine& machine, int device) {
    if (!machine.visible || machine.visible->empty()) return nullptr;
    const std::vector<Gpu>& gpus = *machine.visible;
    if (device >= 0 && static_cast<std::size_t>(device) < gpus.size()) return &gpus[static_cast<std::size_t>(device)];
    const bool are_alike = std::ranges::all_of(gpus, [&](const Gpu& gpu) { return gpu.arch == gpus[0].arch; });
    return are_alike ? gpus.data() : nullptr;
}

const Gpu* installed_gpu(const Machine& machine, std::size_t ordinal) {
    if (!machine.visible || !machine.installed || ordinal >= machine.visible->size()) return nullptr;
    const auto found = std::ranges::find(*machine.installed, (*machine.visible)[ordinal].uuid, &Gpu::uuid);
    return found != machine.installed->end() ? &*found : nullptr;
}

std::vector<GpuProcess> other_users(const Machine& machine, const Gpu& gpu, int own_pid) {
    std::vector<GpuProcess> users = machine.processes.value_or(std::vector<GpuProcess>());
    // The server of the multi-process service holds an exclusive GPU on behalf of all.
    std::erase_if(users, [&](const GpuProcess& user) {
        return user.gpu_uuid != gpu.uuid || user.is(own_pid) || contains(user.name, "nvidia-cuda-mps");
    });
    return users;
}

std::uint64_t bytes_held_by(const std::vector<GpuProcess>& processes) {
    std::uint64_t bytes = 0;
    for (const GpuProcess& process : processes) bytes += process.used_bytes.value_or(0);
    return bytes;
}

}  // namespace cudiag
