// What the machine shows of the GPUs that a process may have used, or that `doctor` was asked about.
#pragma once

#include "cudiag/evidence.hpp"

namespace cudiag {

struct Symptoms {
    std::vector<Xid> xids;
    const Gpu* lost = nullptr;
    const Gpu* ailing = nullptr;  // its driver asks for a recovery, or a row of its memory is not remapped
    const Gpu* with_errors = nullptr;
    std::string silent_bus;  // of a GPU that PCI no longer reaches

    bool prove_failure() const { return is_present() || !xids.empty(); }
    bool is_present() const { return lost != nullptr || ailing != nullptr || !silent_bus.empty(); }
    bool need_reset() const;
};

// `device` is -1 for any that is visible.
Symptoms symptoms_of(const Evidence& evidence, int device);

}  // namespace cudiag
