// Programs handle many failures. This is the one rule for which are to blame, for a record and for a log.
#pragma once

#include <cstdint>

namespace cudiag {

// What is known to have followed one failure. What a source cannot tell stays false.
struct Aftermath {
    bool context_died = false;
    bool ended_on_it = false;  // it is the final exception or its cause, or what the last check returned
    bool was_made_good = false;
    bool is_probe = false;
    bool work_was_never_done = false;
    bool work_followed = false;
    bool ended_otherwise = false;  // with an error that is about something else
    bool ended_badly = false;
    bool may_have_been_handled = false;  // as when the program cleared the error
};

// The guiltiest first.
enum class Verdict : std::uint8_t { fatal, cause, never_done, last_before_end, possible, survived, handled };

constexpr Verdict verdict_on(const Aftermath& after) {
    if (after.context_died) return Verdict::fatal;
    if (after.ended_on_it) return Verdict::cause;
    if (after.was_made_good || after.is_probe) return Verdict::handled;
    if (after.work_was_never_done) return Verdict::never_done;
    if (after.work_followed || after.ended_otherwise || !after.ended_badly) return Verdict::survived;
    return after.may_have_been_handled ? Verdict::possible : Verdict::last_before_end;
}

constexpr bool is_innocent(Verdict verdict) { return verdict >= Verdict::survived; }

}  // namespace cudiag
