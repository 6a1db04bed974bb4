// Everything that is known about one process, log or machine, whatever it was learned from. Analyzers read nothing
// else.
#pragma once

#include "cudiag/evidence/calls.hpp"
#include "cudiag/evidence/checkup.hpp"
#include "cudiag/evidence/companion.hpp"
#include "cudiag/evidence/dump.hpp"
#include "cudiag/evidence/job.hpp"
#include "cudiag/evidence/machine.hpp"
#include "cudiag/evidence/output.hpp"
#include "cudiag/evidence/process.hpp"

namespace cudiag {

struct Evidence {
    Process process;
    Machine machine;
    Job job;
    VisibleDevices visible_devices;
    std::optional<Fault> fault;
    std::vector<FailedCall> failures;  // oldest first, without the fault's consequences
    std::vector<Launch> recent_launches;
    std::optional<Output> output;  // a log, or what `cudiag run` read
    std::optional<Checkup> checkup;
    std::vector<std::string> gaps;  // what could not be read
    Companion companion;
    std::optional<Dump> dump;            // with an exception in it, there is a `fault` too
    std::vector<Member> flight_records;  // PyTorch's, one for each rank
    std::optional<Hang> hang;
    std::optional<HostCrash> host_crash;
};

}  // namespace cudiag
