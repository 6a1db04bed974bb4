#include <gmock/gmock.h>

#include "analyzers/calls/calls.hpp"
#include "analyzers/memory/memory.hpp"
#include "names/statuses.hpp"

namespace cudiag {
namespace {

std::string broken_rule(const std::string& function, std::vector<std::uint64_t> arguments) {
    constexpr int invalid_value = 7;
    const auto finding = analyze_blas(
        {},
        {.function = function, .status = status_of(Library::cublas, invalid_value), .arguments = std::move(arguments)});
    return finding ? finding->summary : "";
}

TEST(Blas, EachKindOfRule) {
    EXPECT_EQ(broken_rule("cublasDgemv", {1, 'N', 4, 4, 1, 1, 4, 1, 1, 1, 1, 1}),
              "trans is 78 and must be from 0 to 2");
    EXPECT_EQ(broken_rule("cublasDgemv", {1, 0, 4, 4, 1, 1, 4, 1, 0, 1, 1, 1}), "incx must not be 0");
    EXPECT_EQ(broken_rule("cublasDgemv", {1, 0, 0, 4, 1, 1, 0, 1, 1, 1, 1, 1}),
              "lda is 0 and must be at least 1, even for an empty matrix");
    EXPECT_EQ(broken_rule("cublasStrsm", {1, 1, 0, 0, 0, 4, 9, 1, 1, 4, 1, 4}), "lda is 4 and must be at least n, 9");
    EXPECT_EQ(broken_rule("cublasStrsm", {1, 0, 0, 0, 0, 4, 9, 1, 1, 4, 1, 4}), "");
}

TEST(Blas, AnIntIgnoresTheUpperHalfOfItsWord) {
    constexpr std::uint64_t large = std::uint64_t{1} << 32 | 2;
    EXPECT_EQ(broken_rule("cublasSgemv", {1, 0, large, 4, 1, 1, 4, 1, 1, 1, 1, 1}), "");
    EXPECT_EQ(broken_rule("cublasSgemv_64", {1, 0, large, 4, 1, 1, 4, 1, 1, 1, 1, 1}),
              "lda is 4 and must be at least m, 4294967298");
}

TEST(Memory, ACudnnFailureIsALackOfMemoryOnlyOnAFullGpu) {
    constexpr int internal_error = 4000;
    FailedCall call{.function = "cudnnCreate",
                    .status = status_of(Library::cudnn, internal_error),
                    .free_bytes = 1 << 20,
                    .total_bytes = 1 << 30};
    EXPECT_EQ(analyze_memory({}, call).value_or(Finding{}).cause, "out-of-memory");
    call.free_bytes = 1 << 29;
    EXPECT_FALSE(analyze_memory({}, call).has_value());
}

TEST(Memory, WhatIsMissingInAContainerIsLikelyOthers) {
    constexpr std::uint64_t gibibyte = 1 << 30;
    FailedCall call{.function = "cudaMalloc",
                    .status = status_of(Library::runtime, status::out_of_memory),
                    .arguments = {0, 2 * gibibyte},
                    .free_bytes = gibibyte,
                    .total_bytes = 16 * gibibyte,
                    .holdings = Holdings{.bytes = gibibyte}};
    const Finding finding = analyze_memory({}, call).value_or(Finding{});
    EXPECT_EQ(std::pair(finding.cause, finding.confidence),
              std::pair(std::string("memory-held-elsewhere"), Confidence::likely));
    call.holdings->is_complete = false;
    EXPECT_EQ(analyze_memory({}, call).value_or(Finding{}).cause, "out-of-memory");
}

}  // namespace
}  // namespace cudiag
