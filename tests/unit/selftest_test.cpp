#include <gtest/gtest.h>

#include "cli/selftest/trial.hpp"

namespace cudiag {
namespace {

std::string verdict(const std::string& mode, const std::vector<Finding>& findings, int status = 2) {
    const Trial trial{.status = status, .findings = findings, .complaint = "it hung"};
    const Grade judged = judge_fault(trial, mode, "illegal-address", "culprit");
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

TEST(Selftest, ADumpMustNameTheKernelAndItsOnlyThread) {
    const auto judged = [](const std::optional<DeviceCode>& code) {
        const Finding finding{.cause = "illegal-address",
                              .origin = {.kernel = "culprit", .exact = true, .device_code = code}};
        const Grade verdict = judge_dump({.status = 134, .findings = {finding}}, "illegal-address", "culprit");
        return (verdict.passed ? "ok: " : "failed: ") + verdict.text;
    };
    const Frame place{.function = "culprit"};
    EXPECT_EQ(judged(std::nullopt), "failed: no dump was read");
    EXPECT_EQ(judged(DeviceCode{}), "failed: no place in the kernel");
    EXPECT_EQ(judged(DeviceCode{.place = place, .block = {0, 0, 0}, .thread = {1, 0, 0}}), "failed: the wrong thread");
    EXPECT_EQ(judged(DeviceCode{.place = place}), "ok: exact, no thread");
}

}  // namespace
}  // namespace cudiag
