// With no `cudiag run`, a healthy process must itself see to it that an earlier run's failure is no longer current.
#pragma once

namespace cudiag::shim {

// Call it once, outside any signal handler.
void look_for_earlier_reports();

bool may_follow_a_failed_run();

}  // namespace cudiag::shim
