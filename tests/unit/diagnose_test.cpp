#include "analyzers/diagnosis/diagnose.hpp"

#include <gmock/gmock.h>

#include <csignal>
#include <set>

#include "analyzers/common/catalogue.hpp"
#include "analyzers/log/rules.hpp"
#include "names/statuses.hpp"
#include "sources/log/output_reader.hpp"

namespace cudiag {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

Output printed(std::string_view text) {
    OutputReader reader(message_rules());
    for (const char& letter : text) reader.add({&letter, 1});
    return reader.finish();
}

std::vector<std::string> causes(const Evidence& evidence) {
    std::vector<std::string> ids;
    for (const Finding& finding : diagnose(evidence).findings) ids.push_back(finding.cause);
    return ids;
}

Evidence after_failure(int code, bool work_followed) {
    return {.process = {.pid = 1, .ending = record::Ending::exited, .ending_code = 1},
            .failures = {{.function = "cudaMalloc",
                          .status = status_of(Library::runtime, code),
                          .sequel = {.work_followed = work_followed}}}};
}

Evidence after_assertion(const std::vector<std::string>& kernels) {
    Evidence evidence{.process = {.pid = 1},
                      .fault = Fault{.status = status_of(Library::runtime, status::device_assert)}};
    for (const std::string& kernel : kernels) evidence.fault->suspects.push_back({.kernel = {kernel, kernel}});
    return evidence;
}

Finding bad_labels(record::ValueScan scan) {
    Evidence evidence = after_assertion({"nll_loss_forward"});
    evidence.fault->suspects[0].index_limit = 10;
    scan.limit = 10;
    evidence.fault->suspects[0].scan = scan;
    return diagnose(evidence).findings.at(0);
}

Finding read_from(std::string_view log) { return diagnose(evidence_from(printed(log))).findings.at(0); }

constexpr std::string_view traceback = "Traceback (most recent call last):\n  File \"a.py\", line 1\n    x.cuda()\n";

TEST(Relevance, AFailureThatWorkFollowedNeedsTheFinalErrorToNameIt) {
    Evidence evidence = after_failure(status::out_of_memory, true);
    EXPECT_THAT(causes(evidence), IsEmpty());
    evidence.output = printed(std::string(traceback) + "OutOfMemoryError: CUDA out of memory.\n");
    EXPECT_THAT(causes(evidence), ElementsAre("out-of-memory"));
}

TEST(Relevance, AnUnrelatedExceptionIsNotBlamedOnCuda) {
    Evidence evidence = after_failure(status::out_of_memory, false);
    EXPECT_THAT(causes(evidence), ElementsAre("out-of-memory"));
    evidence.output = printed("CUDA out of memory, going on without\n" + std::string(traceback) + "KeyError: 'loss'\n");
    EXPECT_THAT(causes(evidence), IsEmpty());
}

TEST(Relevance, AProbeCountsOnlyIfTheProgramComplainsOfIt) {
    Evidence evidence = after_failure(status::insufficient_driver, false);
    evidence.failures[0].function = "cudaGetDeviceCount";
    evidence.failures[0].site.python.push_back({.function = "is_available"});
    EXPECT_THAT(causes(evidence), IsEmpty());
    evidence.output = printed(std::string(traceback) + "AssertionError: this needs a GPU\n");
    EXPECT_THAT(causes(evidence), ElementsAre("driver-missing"));
}

TEST(Relevance, BeingToldToStopIsNoFailure) {
    Evidence evidence = after_failure(status::out_of_memory, false);
    evidence.process = {.pid = 1, .ending = record::Ending::signalled, .ending_code = SIGINT};
    EXPECT_THAT(causes(evidence), IsEmpty());
}

TEST(Assertions, TheTextPicksTheKernelAndTheCause) {
    Evidence evidence = after_assertion({"nll_loss_forward", "indexSelectLargeIndex", "gemm"});
    EXPECT_EQ(diagnose(evidence).findings.at(0).confidence, Confidence::possible);
    evidence.output = printed(
        " 3%|#  | 1/9 [00:01]Indexing.cu:9: indexSelectLargeIndex: block: [1,0,0], thread: [2,0,0] "
        "Assertion `srcIndex < srcSelectDimSize` failed.");
    const Finding finding = diagnose(evidence).findings.at(0);
    EXPECT_EQ(finding.cause, "embedding-index-out-of-range");
    EXPECT_EQ(finding.origin.kernel, "indexSelectLargeIndex");
    EXPECT_TRUE(finding.origin.exact);
}

TEST(Assertions, ALostHistoryIsNeverExact) {
    Evidence evidence = after_assertion({"nll_loss_forward"});
    evidence.fault->history_is_complete = false;
    const Finding finding = diagnose(evidence).findings.at(0);
    EXPECT_FALSE(finding.origin.exact);
    EXPECT_EQ(finding.confidence, Confidence::likely);
}

TEST(Labels, TheFixFitsTheValues) {
    EXPECT_THAT(bad_labels({8, 8, 1, 0, 10, 1, 10, -100}).fixes[0], HasSubstr("subtract 1"));
    EXPECT_THAT(bad_labels({8, 8, 1, 0, -1, -1, 9, -100}).fixes[0], HasSubstr("ignore_index=-1"));
    EXPECT_THAT(bad_labels({8, 8, 2, 0, -1, -7, 9, -100}).fixes[0], HasSubstr("none may be negative"));
    EXPECT_THAT(bad_labels({8, 8, 1, 0, 10, 0, 10, -100}).fixes[0], HasSubstr("at least 11 outputs"));
    EXPECT_THAT(bad_labels({99, 8, 1, 0, 10, 0, 10, -100}).evidence[0], HasSubstr("first 8 labels (of 99)"));
}

TEST(Memory, ARunAndItsLogAgreeOnFragments) {
    const std::string text =
        "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 200.00 MiB. GPU 0 has a total capacity of 8.00 "
        "GiB of which 24.00 MiB is free. Of the allocated memory 7.59 GiB is allocated by PyTorch, and 400.00 MiB is "
        "reserved by PyTorch but unallocated.\n";
    Evidence run = after_failure(status::out_of_memory, false);
    run.output = printed(text);
    EXPECT_THAT(causes(run), ElementsAre("memory-fragmented"));
    EXPECT_EQ(read_from(text).cause, "memory-fragmented");
}

TEST(Logs, APrintedDiagnosisOverrulesTheTextButIsNeverCertain) {
    const std::string error = "RuntimeError: CUDA error: an illegal memory access was encountered\n";
    const Finding finding = read_from(error + "cudiag: error[use-after-free]: a kernel used freed memory\n");
    EXPECT_EQ(finding.cause, "use-after-free");
    EXPECT_EQ(finding.confidence, Confidence::likely);
    EXPECT_EQ(read_from("cudiag: error[use-after-free]: words (possible)\n").confidence, Confidence::possible);
    EXPECT_EQ(read_from(error + "cudiag: error[from-a-later-release]: words\n").cause, "illegal-address");
    EXPECT_TRUE(
        printed("cudiag: another process failed in the same way; report for a bug tracker: a.md\n").holds_diagnosis);
}

TEST(Logs, OnlyAGivenLogIsToldToRunUnderCudiag) {
    Evidence evidence = evidence_from(printed("RuntimeError: CUDA error: an illegal memory access was encountered\n"));
    EXPECT_THAT(diagnose(evidence).findings.at(0).fixes, Contains(HasSubstr("cudiag run")));
    evidence.output->is_given_log = false;
    const std::vector<Finding> findings = diagnose(evidence).findings;
    ASSERT_EQ(findings.size(), 1U);
    EXPECT_THAT(findings[0].fixes, Not(Contains(HasSubstr("cudiag run"))));
    EXPECT_THAT(findings[0].evidence.back(), HasSubstr("stderr alone"));
}

TEST(Logs, RanksThatEnqueuedLessAreBehind) {
    const Finding finding = read_from(
        "[Rank 0] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=7, OpType=ALLREDUCE) ran for 600 ms\n"
        "[Rank 0] last enqueued NCCL work: 7\n[Rank 1] last enqueued NCCL work: 6\n"
        "[Rank 2] last enqueued NCCL work: 6\n");
    EXPECT_EQ(finding.origin.rank, 1);
    EXPECT_THAT(finding.evidence, Contains(HasSubstr("ranks 1, 2 had started fewer")));
}

TEST(Logs, AnOldDriverIsWordedAsInARun) {
    Evidence run = after_failure(status::insufficient_driver, false);
    run.machine = {.driver_path = "/usr/lib/libcuda.so.1", .driver_version = 12020};
    run.process.runtime_major = 13;
    const Finding read = read_from(
        "torch.version.cuda: 13.0\ncudaDriverVersion 12020\n"
        "RuntimeError: CUDA error: CUDA driver version is insufficient for CUDA runtime version\n");
    EXPECT_EQ(read.summary, diagnose(run).findings.at(0).summary);
}

TEST(Catalogue, EveryStatusGivesAWholeFinding) {
    for (const Status& status : all_statuses()) {
        if (status.code == 0) continue;
        Evidence evidence = after_failure(status.code, false);
        evidence.failures[0].status = status;
        evidence.output = printed(status.name);
        EXPECT_EQ(diagnose(evidence).findings.size(), 1U) << status.name;
        if (uses_cuda_codes(status.library) && is_sticky(status.code)) evidence.fault = Fault{.status = status};
        const std::vector<Finding> findings = diagnose(evidence).findings;
        ASSERT_EQ(findings.size(), 1U) << status.name;
        EXPECT_FALSE(findings[0].summary.empty() || findings[0].fixes.empty()) << status.name;
    }
}

TEST(Catalogue, NamesOnlyStatusesThatExist) {
    std::set<std::string> names;
    for (const Status& status : all_statuses()) names.insert(status.name);
    for (const auto& [id, cause] : catalogue().causes) EXPECT_THAT(cause.statuses, testing::IsSubsetOf(names)) << id;
}

}  // namespace
}  // namespace cudiag
