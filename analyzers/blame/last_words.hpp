// What a program said as it ended. It only breaks ties: what the program did comes first.
#pragma once

#include <string>

#include "cudiag/evidence.hpp"

namespace cudiag {

bool looks_for_gpus(const FailedCall& call);

class LastWords {
public:
    explicit LastWords(const Evidence& evidence);

    bool are_exception() const { return is_exception_; }

    // Whether they give the call's own status.
    bool name(const FailedCall& call) const;

    // False only if a traceback is known, and the user's line of the call is not in it.
    bool may_come_from(const FailedCall& call) const;

    // Whether they speak of what the call was for, or were raised while its error was being handled.
    bool bear_on(const FailedCall& call) const;

    // Whether the very last line is a statement that does neither.
    bool end_on_other_subject(const FailedCall& call) const;

private:
    std::string error_, context_, frames_, last_line_;
    bool is_exception_ = false;
    bool has_gpu_ = false;
};

}  // namespace cudiag
