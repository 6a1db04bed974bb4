#include "process/rerun.hpp"

#include <unistd.h>

#include <atomic>
#include <climits>

#include "base/format.hpp"
#include "base/settings.hpp"
#include "base/support.hpp"
#include "process/reporter.hpp"

namespace cudiag::shim {
namespace {

std::atomic<bool> has_report_folder;

}  // namespace

void look_for_earlier_reports() {
    const Settings& given = settings();
    if (given.run_marker[0] != '\0') return;
    const KeepErrno keep_errno;
    const char* folder = given.report_folder[0] != '\0' ? given.report_folder.data() : "cudiag-reports";
    std::array<char, 2 * PATH_MAX + 16> marks{};
    // A chosen folder may be the user's own, in which nothing has ever failed.
    format_into(marks, FMT_COMPILE("{}/{}{}"), folder[0] == '/' ? "" : given.working_folder.data(), folder,
                given.report_folder[0] != '\0' ? "/.marks" : "");
    has_report_folder = access(marks.data(), F_OK) == 0;
    if (has_report_folder) locate_reporter();
}

bool may_follow_a_failed_run() { return has_report_folder; }

}  // namespace cudiag::shim
