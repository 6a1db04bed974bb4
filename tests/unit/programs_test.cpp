#include "support/system/programs.hpp"

#include <gtest/gtest.h>

namespace cudiag {
namespace {

using namespace std::chrono_literals;

TEST(Programs, GiveWhatTheyPrintedAndTheirStatus) {
    const Finished finished = run_program({"sh", "-c", "echo out; echo error >&2; exit 3"}, 30s);
    EXPECT_EQ(std::tuple(finished.printed, finished.was_in_time, finished.status), std::tuple("out\nerror\n", true, 3));
}

TEST(Programs, OneThatClosesItsOutputIsStillWaitedFor) {
    const Finished finished = run_program({"sh", "-c", "exec >&- 2>&-; sleep 0.1; exit 3"}, 30s);
    EXPECT_EQ(std::tuple(finished.was_in_time, finished.status), std::tuple(true, 3));
}

TEST(Programs, OneThatIsLateIsEnded) {
    const Finished finished = run_program({"sleep", "30"}, 0s);
    EXPECT_FALSE(finished.was_in_time);
}

TEST(Programs, OneThatIsAbsentIsNeitherFoundNorStarted) {
    EXPECT_TRUE(find_program("sh"));
    EXPECT_FALSE(find_program("cudiag-no-such-program"));
    EXPECT_THROW(run_program({"cudiag-no-such-program"}, 30s), UserError);
}

}  // namespace
}  // namespace cudiag
