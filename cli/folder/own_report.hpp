// The reports that this process makes, fit to be stored or shown.
#pragma once

#include "analyzers/diagnosis/diagnose.hpp"
#include "analyzers/job/action.hpp"
#include "report/masking/secrets.hpp"
#include "support/system/self.hpp"

namespace cudiag {

// Masks the secrets in what the analyzers gave and, if it lists no process, says who wrote it.
inline Report finished(Report report) {
    if (report.processes.empty()) report.written_by = {own_identity(), host_name()};
    decide_action(report);
    mask_secrets(report);
    return report;
}

// Healthy or not.
inline Report report_of(const Evidence& evidence) { return finished(diagnose(evidence)); }

inline void note_that_it_lives_on(Evidence& evidence) {
    evidence.process.lives_on = true;
    evidence.job.moment = Moment::running;
    evidence.job.observed_ms = monotonic_ms();
}

inline void note_that_it_is_alive(Evidence& evidence, Moment moment) {
    evidence.job.moment = moment;
    evidence.job.observed_ms = monotonic_ms();
    evidence.process.command_succeeded = true;  // so far: a failure that it handled has not ended it
}

// False if its process was healthy and its record whole.
inline bool has_news(const Report& report) { return !report.findings.empty() || !report.notes.empty(); }

}  // namespace cudiag
