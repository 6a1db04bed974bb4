#include <gtest/gtest.h>

#include "cli/selftest/trial.hpp"

namespace cudiag {
namespace {

std::string verdict(const std::string& mode, const std::vector<Finding>& findings, int status = 2) {
    const Trial trial{.status = status, .findings = findings, .complaint = "it hung"};
    const Verdict judged = judge_fault(trial, mode, "illegal-address", "culprit");
    return (judged.passed ? "ok: " : "failed: ") + judged.text;
}

TEST(Selftest, OnlyModeOffMayAnswerWithSuspects) {
    const Finding range{.cause = "illegal-address", .suspects = {{"a"}, {"culprit"}}};
    EXPECT_EQ(verdict("off", {range}), "ok: one of 2 suspects");
    EXPECT_EQ(verdict("async", {range}), "failed: one of 2 suspects");
}

TEST(Selftest, AWrongAnswerFailsInAnyMode) {
    EXPECT_EQ(verdict("off", {{.cause = "illegal-address", .origin = {.kernel = "a", .exact = true}}}),
              "failed: blamed a");
    EXPECT_EQ(verdict("off", {{.cause = "illegal-address", .suspects = {{"a"}}}}), "failed: not among the suspects");
    EXPECT_EQ(verdict("off", {{.cause = "unknown"}}), "failed: taken for unknown");
    EXPECT_EQ(verdict("off", {}), "failed: no finding; it hung");
    EXPECT_EQ(verdict("off", {}, 0), "failed: the kernel did not fault");
}

}  // namespace
}  // namespace cudiag
