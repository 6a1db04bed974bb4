// The wording and reference data in catalogue/*.toml, embedded at build time.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace cudiag {

struct Cause {
    std::string meaning;
    std::vector<std::string> statuses;  // names of statuses that point to it with no further evidence
    std::map<std::string, std::string> sentences;
};

// How to recognise a device-side assertion: by its condition, or else by the kernel that was running.
struct AssertionRule {
    std::string cause;
    std::vector<std::string> conditions, kernels;
    std::vector<std::string> callers;  // native functions that make a general indexing kernel's failure this cause
};

struct BlasRoutine {
    std::vector<std::string> parameters;
    std::map<std::string, std::string> leading;
};

struct PytorchBuild {
    std::string tag, platform;
    int cuda = 0;
    std::vector<std::string> archs;
};

// The CUDA releases that can compile for an architecture; `last` is 0 while the newest still can.
struct ToolkitRange {
    int first = 0, last = 0;
};

struct StatusHelp {
    std::string meaning;
    std::string next_step;
    std::string outlook;  // whether the process can go on
};

// The driver that came with a CUDA release, and the PTX that it writes.
struct CudaRelease {
    int driver = 0, ptx = 0;
};

struct XidKind {
    std::string meaning;
    std::string action;  // need_after_xid() reads it
};

struct Catalogue {
    std::map<std::string, BlasRoutine> blas_routines;
    std::map<std::string, int> blas_choices;
    std::map<int, CudaRelease> releases;  // by CUDA's version: 12080
    std::map<int, XidKind> xids;
    std::map<std::string, StatusHelp> statuses;  // the runtime's and the driver's by number, the others by name
    std::map<std::string, Cause> causes;
    std::map<std::string, std::string> shared_sentences;
    std::vector<AssertionRule> assertions;     // commonest first
    std::vector<PytorchBuild> pytorch_builds;  // newest first
    std::map<int, ToolkitRange> toolkits;
    std::map<int, int> oldest_drivers;  // by CUDA's major version
};

const Catalogue& catalogue();

}  // namespace cudiag
