// The rule for blame, on what a program stderr_of. tests/scenarios/test_blame.py has what it did.
#include <gmock/gmock.h>

#include "analyzers/diagnosis/diagnose.hpp"
#include "analyzers/log/rules.hpp"
#include "names/statuses.hpp"
#include "sources/log/output_reader.hpp"

namespace cudiag {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::string raised(const std::string& error, int line = 3) {
    return "Traceback (most recent call last):\n  File \"a.py\", line " + std::to_string(line) +
           ", in <module>\n    f()\n" + error + "\n";
}

std::string no_memory(int line = 3) {
    return raised(
        "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 20.00 GiB. GPU 0 has a total capacity of 8.00 "
        "GiB "
        "of which 7.50 GiB is free.",
        line);
}

std::string steps(int count, const std::string& prefix = "") {
    std::string text;
    for (int step = 0; step < count; ++step) text += prefix + "step " + std::to_string(step) + "\n";
    return text;
}

Output stderr_of(const std::string& text) {
    OutputReader reader(message_rules());
    reader.add(text);
    return reader.finish();
}

std::vector<std::string> verdicts(const Report& report) {
    std::vector<std::string> found;
    found.reserve(report.findings.size());
    for (const Finding& one : report.findings)
        found.push_back(one.cause + (one.confidence == Confidence::possible ? "?" : ""));
    return found;
}

Report explained(const std::string& log) { return diagnose(evidence_from(stderr_of(log))); }

std::vector<std::string> after_no_memory(const Sequel& sequel, const std::string& text) {
    return verdicts(diagnose({.process = {.pid = 1, .ending = record::Ending::exited, .ending_code = 1},
                              .failures = {{.function = "cudaMalloc",
                                            .status = status_of(Library::runtime, status::out_of_memory),
                                            .site = {.user = Frame{.file = "a.py", .line = 3}},
                                            .sequel = sequel}},
                              .output = stderr_of(text)}));
}

std::vector<std::string> after_unsupported(const std::string& function, const Sequel& sequel = {}) {
    constexpr int not_supported = 15;
    return verdicts(diagnose(
        {.process = {.pid = 1, .ending = record::Ending::exited, .ending_code = 1},
         .failures = {{.function = function, .status = status_of(Library::cublas, not_supported), .sequel = sequel}}}));
}

TEST(Blame, UnsupportedWorkOfAnyKindIsTheCauseIfTheProgramGivesUpThere) {
    for (const char* work : {"cublasGemmEx", "cublasDotEx", "cublasStrsm", "cublasGetMatrix"}) {
        EXPECT_EQ(after_unsupported(work).size(), 1U) << work;
        EXPECT_THAT(after_unsupported(work, {.work_followed = true}), IsEmpty()) << work;
    }
    EXPECT_THAT(after_unsupported("cublasSetMathMode"), IsEmpty());
}

TEST(Blame, AWorkerThatItsLauncherStoppedDidNotEndOnItsLastFailure) {
    const auto after = [](const std::string& text) {
        return verdicts(diagnose(
            {.process = {.pid = 41},
             .failures = {{.function = "cudaMalloc", .status = status_of(Library::runtime, status::out_of_memory)}},
             .output = stderr_of(text)}));
    };
    const std::string other = "Terminating process 40 via signal SIGTERM\n";
    EXPECT_THAT(after(other), ElementsAre("out-of-memory"));
    EXPECT_THAT(after(other + "Terminating process 41 via signal SIGTERM\n"), IsEmpty());
    EXPECT_THAT(after("Sending process 40 closing signal SIGTERM\nSending process 41 closing signal SIGTERM\n"),
                IsEmpty());
}

TEST(Blame, AnExceptionCountsWithItsCausesButNotWithWhatWasPrintedBefore) {
    const Sequel cleared{.was_cleared = true};
    const std::string other = raised("KeyError: 'cuda_device'", 9);
    const std::string cause = "\nThe above exception was the direct cause of the following exception:\n\n";
    const std::string context = "\nDuring handling of the above exception, another exception occurred:\n\n";
    EXPECT_THAT(after_no_memory(cleared, no_memory()), ElementsAre("out-of-memory"));
    EXPECT_THAT(after_no_memory(cleared, no_memory() + cause + other), ElementsAre("out-of-memory"));
    EXPECT_THAT(after_no_memory(cleared, no_memory() + context + other), ElementsAre("out-of-memory?"));
    EXPECT_THAT(after_no_memory(cleared, no_memory() + other), IsEmpty());
    EXPECT_THAT(after_no_memory(cleared, raised("RuntimeError: No executable batch size found")),
                ElementsAre("out-of-memory?"));
}

TEST(Blame, AfterMoreWorkOnlyItsOwnFinalExceptionCounts) {
    const Sequel went_on{.work_followed = true, .thread_went_on = true, .was_cleared = true};
    EXPECT_THAT(after_no_memory(went_on, no_memory()), ElementsAre("out-of-memory"));
    EXPECT_THAT(after_no_memory(went_on, no_memory(8)), IsEmpty());
    EXPECT_THAT(after_no_memory(went_on, no_memory() + steps(5)), IsEmpty());
    EXPECT_THAT(after_no_memory(went_on, "CUDA out of memory\n"), IsEmpty());
}

TEST(Blame, PinnedMemoryAndTheNetworkAreNotTheGpus) {
    const auto cause_of = [](FailedCall call) {
        return verdicts(diagnose({.process = {.pid = 1, .ending = record::Ending::exited, .ending_code = 1},
                                  .failures = {std::move(call)}}));
    };
    const Status system_error = status_of(Library::nccl, 2);
    EXPECT_THAT(cause_of({.function = "cudaHostAlloc", .status = status_of(Library::runtime, status::out_of_memory)}),
                ElementsAre("pinned-memory-limit"));
    FailedCall joining{.function = "ncclCommInitRank", .status = system_error};
    joining.detail = "Call to ibv_reg_mr failed with error Cannot allocate memory";
    EXPECT_THAT(cause_of(joining), ElementsAre("pinned-memory-limit"));
    joining.detail = "socketStartConnect: Connect to 192.0.2.4<4100> failed : No route to host";
    EXPECT_THAT(cause_of(joining), ElementsAre("network-failure"));
}

TEST(BlameInLogs, AnErrorThatWasSurvivedHidesNoLaterOne) {
    for (const std::string error :
         {"RuntimeError: CUDA error: an illegal memory access was encountered",
          "RuntimeError: CUDA error: invalid device ordinal", "RuntimeError: CUDA error: device-side assert triggered",
          "RuntimeError: CUDA error: invalid configuration argument",
          "RuntimeError: CUDA error: CUBLAS_STATUS_EXECUTION_FAILED when calling `cublasSgemm( handle)`",
          "RuntimeError: cuDNN error: CUDNN_STATUS_NOT_INITIALIZED",
          "[Rank 0] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=9, OpType=ALLREDUCE)"}) {
        const std::vector<std::string> alone = verdicts(explained(raised(error, 9)));
        ASSERT_FALSE(alone.empty()) << error;
        for (const std::string& between : {"skipping this batch\n" + steps(1), steps(10000)}) {
            const Report report = explained(no_memory() + between + raised(error, 9));
            EXPECT_EQ(verdicts(report), alone) << error;
            EXPECT_THAT(report.notes, ElementsAre(HasSubstr("line 4 has an earlier error")));
        }
    }
}

TEST(BlameInLogs, ALaterExceptionAboutSomethingElseClearsItOnlyAfterProgress) {
    const std::string other = raised("ValueError: the labels are empty", 9);
    EXPECT_THAT(verdicts(explained(no_memory() + steps(5) + other)), IsEmpty());
    EXPECT_THAT(verdicts(explained(no_memory() + other)), ElementsAre("out-of-memory"));
}

TEST(BlameInLogs, ProgressThatProvesNothingLeavesIt) {
    EXPECT_THAT(verdicts(explained(no_memory() + "  3%|#   | 3/100 [00:01<00:30,  3.1it/s]\n")),
                ElementsAre("out-of-memory"));
    EXPECT_THAT(verdicts(explained(no_memory() + steps(5))), ElementsAre("out-of-memory?"));
    EXPECT_THAT(verdicts(explained(no_memory() + "skipping\n" + steps(5) + no_memory(8))),
                ElementsAre("out-of-memory"));
    const std::string peers = steps(5, "[rank0]: ") + "[rank0]: RuntimeError: CUDA error: invalid argument\n";
    EXPECT_EQ(explained("[rank1]: RuntimeError: CUDA error: out of memory\n" + peers).findings.at(0).cause,
              "out-of-memory");
}

}  // namespace
}  // namespace cudiag
