// From the work that was unfinished at a fault to the kernel that caused it, as far as that is proved.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "analyzers/common/draft.hpp"

namespace cudiag {

// One kernel at one place, launched directly or by a graph.
struct Candidate {
    const Launch* launch;
    const Kernel* kernel;  // null for what a graph holds beyond the known kernels
    const Site* site;
    std::uint64_t launches;
    bool is_one_call = true;  // else its launches share the user's line, but not their place in the model
};

class Culprit {
public:
    explicit Culprit(const Evidence& evidence);

    // The assertion that this process printed, if that is clear.
    const Assertion* assertion() const { return assertion_; }
    const std::vector<Candidate>& candidates() const { return candidates_; }

    // Null unless the evidence leaves no other.
    const Candidate* exact() const;

    // The one candidate, or the one beside collectives and copies; else null.
    const Candidate* likeliest() const;

    // Those that it stands for, as far as they were examined. For a kernel of a graph, its nodes.
    std::vector<const Launch*> launches_of(const Candidate& candidate) const;

    // The first of the likeliest candidate's. Null if there is none, or in a graph more than one.
    const Launch* likeliest_launch() const;

    // Whether no kernel is among the candidates.
    bool is_copy() const;

    // Keeps the candidates that fit, if any does: a guess, so none of them is exact by it.
    void prefer(const std::function<bool(const Candidate&)>& fits);

    // The same, for one of launches_of(candidate).
    void narrow_to(Candidate candidate, const Launch& launch);

    // A draft with the origin, the suspects, the consequences, and how sure the place is.
    Draft draft(const std::string& cause, Confidence confidence) const;

    // Adds what follows the cause's own evidence and fixes.
    Finding finish(Draft& draft) const;

private:
    void use_dump(const DumpedKernel& dumped);
    void use_assertions(const std::vector<Assertion>& assertions);
    void name_kernel(Draft& draft) const;
    void describe_graph(Draft& draft) const;
    void explain_dumped_launch(Draft& draft) const;
    void explain_suspects(Draft& draft) const;

    const Evidence& evidence_;
    const Fault& fault_;
    std::vector<Candidate> candidates_;
    const Assertion* assertion_ = nullptr;
    const DumpedKernel* dumped_ = nullptr;  // the kernel that a core dump proves
    const Launch* chosen_ = nullptr;
    bool list_is_complete_;
    bool may_be_foreign_;  // another program's
    bool is_guess_ = false;
    bool has_no_cause_in_sight_ = false;  // all unfinished work that was seen looks innocent
};

}  // namespace cudiag
