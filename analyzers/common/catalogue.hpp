// The wording and reference data of the TOML files beside the analyzers, embedded at build time.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "cudiag/report.hpp"

namespace cudiag {

struct Cause {
    // What a failure says of the node where it happened.
    enum class Node : std::uint8_t {
        undecided,  // nothing, unless a GPU model or a driver divides the nodes exactly
        unrelated,  // nothing: it lies in the program or its data
        differing,  // other nodes may do
        broken,     // the node is to blame, whatever ran elsewhere
    };
    enum class BadValues : std::uint8_t { none, integers, reals };

    std::string meaning;
    std::vector<std::string> statuses;  // names of statuses that point to it with no further evidence
    Node node = Node::undecided;
    bool turns_on_driver = false, turns_on_visible_devices = false;
    BadValues bad_values = BadValues::none;
    std::map<std::string, std::string> sentences;
    Action action = Action::stop;
};

// How to recognise a device-side assertion: by its condition, or else by the kernel that was running.
struct AssertionRule {
    std::string cause;
    std::vector<std::string> conditions, kernels;
    std::vector<std::string> callers;     // native functions that make a general indexing kernel's failure this cause
    std::vector<std::string> operations;  // and the same for a kernel of torch.compile
};

struct BlasRoutine {
    std::vector<std::string> parameters;
    std::map<std::string, std::string> leading;
};

struct PytorchBuild {
    std::string tag, platform;
    int cuda = 0;
    std::vector<std::string> archs;
    int first = 0, last = 0;  // the releases of PyTorch that have it: 207 for 2.7; `last` is 0 while the newest does
};

// The CUDA releases that can compile for an architecture; `last` is 0 while the newest still can.
struct ToolkitRange {
    int first = 0, last = 0;
};

struct StatusHelp {
    std::string meaning;
    std::string next_step;
    std::string outlook;              // whether the process can go on
    bool step_is_cudiag_run = false;  // so it is no use to whoever reads a run's diagnosis
};

// The driver that came with a CUDA release, and the PTX that it writes.
struct CudaRelease {
    int driver = 0, ptx = 0;
};

struct XidKind {
    enum class Action : std::uint8_t { none, restart, reset, reset_if_fatal, as_stated };

    std::string meaning;
    Action action = Action::none;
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
    std::vector<PytorchBuild> pytorch_builds;  // the preferred first
    std::map<int, ToolkitRange> toolkits;
    std::map<std::string, std::string> wheels;  // by a library's stem and major version: libcublas_12
};

const Catalogue& catalogue();

// A newer cudiag may have written a report.
const Cause& cause_or_unknown(const std::string& id);

// Each is null if the catalogue has none.
const StatusHelp* help_for(const Status& status);
const XidKind* xid_kind(int code);
const AssertionRule* rule_for_condition(const std::string& condition);

}  // namespace cudiag
