// What nvidia-smi would show. NVML is only ever called in a child process, with a deadline.
#pragma once

#include "cudiag/evidence/machine.hpp"
#include "sources/machine/probe.hpp"

namespace cudiag {

// Members that NVML did not give in time are empty.
struct NvmlReport {
    std::optional<std::vector<Gpu>> gpus;  // as nvidia-smi numbers them
    std::optional<std::vector<GpuProcess>> processes;
    std::optional<unsigned> mps_clients;  // on all GPUs together
    std::string driver_version;           // 550.54.14
    int start_status = 0;
};

void ask_nvml(const Teller& teller);
NvmlReport read_nvml_answers(const Answers& answers);

// Asks once, and remembers.
const NvmlReport& nvml_report();

}  // namespace cudiag
