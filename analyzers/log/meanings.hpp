// What each message of a text means, taken alone, and how to point to it.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "analyzers/common/catalogue.hpp"
#include "cudiag/evidence/output.hpp"
#include "cudiag/finding.hpp"

namespace cudiag {

struct Sign {
    const Message* message;
    Meaning meaning;
    bool may_have_been_survived = false;

    const std::string& cause() const { return meaning.causes.front(); }
    bool has_candidate(const std::string& cause) const { return std::ranges::count(meaning.causes, cause) != 0; }
    bool explains(const Sign& other) const;
    bool is_failure() const { return meaning.role <= Role::wrapper; }
    // What a rank reports when another is gone, or the way to it.
    bool is_about_peer() const { return cause() == "collective-timeout" || cause() == "network-failure"; }
};

// A kernel's fault: CUDA reports it at some later call, and no program gets past it.
bool is_kernel_fault(const Message& message);
inline bool surfaces_late(const Sign& sign) { return is_kernel_fault(*sign.message); }

// 0 unless the message is a line of the kernel's log.
int xid_in(const Message& message);

// Nothing unless the message is the headline of cudiag's own diagnosis, with a cause that this release knows.
std::optional<Sign> diagnosis_in(const Message& message);

// The messages that bear on a failure of CUDA, in the text's order.
std::vector<Sign> signs_in(const std::vector<const Message*>& messages, const Setting& setting);

// The name of its status, or else its cause.
std::string kind_of(const Sign& sign);

// "line 12", or "job.err:12" among several files.
std::string line_of(const Message& message);

// Adds the message's line to the finding's evidence, unless it is there.
void quote(Finding& finding, const Message& message);

}  // namespace cudiag
