#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "analyzers/collectives/collectives.hpp"
#include "analyzers/job/merge.hpp"
#include "analyzers/job/nodes.hpp"
#include "analyzers/job/outcomes.hpp"
#include "names/statuses.hpp"
#include "report/json/json.hpp"

namespace cudiag {
namespace {

using Texts = std::vector<std::string>;

Members pointers_to(const std::vector<Member>& members) {
    Members pointers;
    for (const Member& one : members) pointers.push_back(&one);
    return pointers;
}

Communicator communicator(const std::string& id, int rank, int size, std::int64_t enqueued, bool finished) {
    return {.id = id,
            .size = size,
            .rank = rank,
            .enqueued = enqueued,
            .completed = enqueued - (finished ? 0 : 1),
            .latest = {{.number = enqueued, .operation = "ncclAllReduce", .finished = finished, .enqueued_ms = 1000}}};
}

Member stopped_rank(int rank, int size, std::vector<Communicator> communicators, std::int64_t waited_ms = 600'000) {
    return {.host = "node",
            .rank = rank,
            .job = {.world_size = size,
                    .communicators = std::move(communicators),
                    .moment = Moment::told_to_stop,
                    .observed_ms = 1000 + waited_ms}};
}

Member node(const std::string& host, const std::string& gpu, const std::string& cause,
            const std::string& scheduler = "slurm", const std::string& driver = "580") {
    return {.host = host,
            .driver = driver,
            .job = {.scheduler = scheduler,
                    .gpus = {{.name = gpu, .arch = gpu == "V100" ? "sm_70" : "sm_80"}},
                    .launch_count = 1},
            .cause = cause};
}

TEST(Ranks, AreListedAsRanges) {
    EXPECT_EQ(rank_list({3, 0, 1, 5, 4, 4, 9}), "0-1, 3-5, 9");
    EXPECT_EQ(name_of(std::vector{2}), "rank 2");
    EXPECT_EQ(ranks_missing({1, 7}, 4), (std::vector{0, 2, 3}));
}

TEST(Ranks, FailInTheOrderOfCountsThenOfLinesThenOfRanks) {
    Member low = stopped_rank(0, 2, {communicator("a", 0, 2, 5, true)});
    Member high = stopped_rank(1, 2, {communicator("a", 1, 2, 5, true)});
    EXPECT_TRUE(failed_sooner(low, high));
    low.printed_at = 100;
    EXPECT_TRUE(failed_sooner(high, low));
    high.job.communicators[0].enqueued = 6;
    EXPECT_TRUE(failed_sooner(low, high));
}

TEST(Hangs, ARankThatWaitsElsewhereIsNotBlamed) {
    const std::vector job{stopped_rank(0, 3, {communicator("a", 0, 2, 5, false)}),
                          stopped_rank(1, 3, {communicator("a", 1, 2, 4, true), communicator("b", 0, 2, 9, false)}),
                          stopped_rank(2, 3, {communicator("b", 1, 2, 8, true)})};
    EXPECT_EQ(analyze_job(pointers_to(job)).value_or(JobFinding{}).finding.summary,
              "rank 2 is behind: rank 1 waited in ncclAllReduce #9");
}

TEST(Hangs, AShortWaitInASlowJobIsNone) {
    std::vector job{stopped_rank(0, 2, {communicator("a", 0, 2, 5, false)}, 3000),
                    stopped_rank(1, 2, {communicator("a", 1, 2, 4, true)})};
    EXPECT_TRUE(analyze_job(pointers_to(job)));
    job[0].job.pace_ms = 2500;
    EXPECT_FALSE(analyze_job(pointers_to(job)));
}

TEST(Hangs, ARankWithNoReportIsNamed) {
    const std::vector job{stopped_rank(0, 3, {communicator("a", 0, 3, 5, false)}),
                          stopped_rank(2, 3, {communicator("a", 2, 3, 5, false)})};
    const JobFinding hang = analyze_job(pointers_to(job)).value_or(JobFinding{});
    EXPECT_EQ(hang.finding.summary, "ranks 0, 2 waited in ncclAllReduce #5, and rank 1 left no report");
    EXPECT_EQ(group_ranks(pointers_to(job), &hang).back().outcome, "stopped because of rank 1");
}

TEST(Hangs, ASnapshotThatTheOthersHavePassedIsNone) {
    std::vector job{stopped_rank(0, 3, {communicator("a", 0, 3, 3, false)}),
                    stopped_rank(1, 3, {communicator("a", 1, 3, 2, true)}),
                    stopped_rank(2, 3, {communicator("a", 2, 3, 5, true)})};
    job[2].job.communicators[0].latest[0].elements = 16;
    EXPECT_FALSE(analyze_job(pointers_to(job)));
}

TEST(Hangs, APlainErrorExitIsNone) {
    std::vector job{stopped_rank(0, 2, {communicator("a", 0, 2, 5, false)})};
    job[0].job.moment = Moment::ended;
    job[0].ending = record::Ending::exited;
    job[0].ending_code = 1;
    EXPECT_FALSE(analyze_job(pointers_to(job)));
}

TEST(DuplicateGpu, IsProvedWithoutNcclsMessage) {
    std::vector<Member> job;
    for (const int rank : {0, 1}) {
        job.push_back(stopped_rank(
            rank, 2, {{.id = "a", .size = 2, .rank = rank, .device = 0, .state = record::Membership::failed}}));
        job.back().job.gpus = {{.device = 0, .uuid = "GPU-1"}};
        job.back().nccl_status = "ncclInvalidUsage";
    }
    EXPECT_EQ(analyze_job(pointers_to(job)).value_or(JobFinding{}).finding.cause, "duplicate-gpu");
    job[1].job.gpus[0].uuid = "GPU-2";
    EXPECT_FALSE(analyze_job(pointers_to(job)));
}

TEST(SharedMemory, IsBlamedOnlyIfItLackedRoom) {
    const FailedCall call{.status = status_of(Library::nccl, 2),
                          .detail = "Error while creating shared memory segment /dev/shm/nccl-x (size 9637888)"};
    Evidence evidence{.job = {.shared_memory_size = 64 << 20, .shared_memory_free = 60 << 20}};
    EXPECT_FALSE(analyze_cluster(evidence, call));
    evidence.job.shared_memory_free = 1 << 20;
    EXPECT_EQ(analyze_cluster(evidence, call).value_or(Finding{}).cause, "shared-memory-too-small");
}

TEST(Nodes, PbsIsAskedForThoseThatRan) {
    const std::vector job{node("a1.site", "NVIDIA A100", "missing-arch", "pbs"), node("v1.site", "V100", "", "pbs")};
    const auto nodes = compare_nodes(pointers_to(job), {"missing-arch", {"sm_60", "sm_70"}}).value_or(NodeComparison{});
    EXPECT_EQ(nodes.summary, "failed on every A100 node, ran on every V100 node; the binary stops at sm_70");
    EXPECT_EQ(nodes.directives, Texts{"#PBS -l select=1:ngpus=1:host=v1"});
}

TEST(Nodes, ADriverCanDivideThem) {
    const std::vector job{node("a", "V100", "ptx-too-new", "slurm", "535"), node("b", "V100", "")};
    EXPECT_EQ(compare_nodes(pointers_to(job), {"ptx-too-new"}).value_or(NodeComparison{}).summary,
              "failed on every node with driver 535, ran on every node with driver 580");
}

TEST(Nodes, BadDataIsNeverTheirFault) {
    const std::vector job{node("a", "A100", "label-out-of-range"), node("b", "V100", "")};
    EXPECT_FALSE(compare_nodes(pointers_to(job), {"label-out-of-range"}));
}

TEST(Nodes, AnOddNameStaysOutOfTheScript) {
    const std::vector job{node("a\nrm x", "A100", "hardware-fault"), node("b", "A100", "hardware-fault")};
    EXPECT_EQ(compare_nodes(pointers_to(job), {"hardware-fault"}).value_or(NodeComparison{}).directives,
              Texts{"#SBATCH --exclude=b"});
}

TEST(Nodes, ACauseOfANewerReleaseIsComparedToo) {
    const std::vector job{node("a", "A100", "not-yet-known"), node("b", "V100", "")};
    EXPECT_EQ(compare_nodes(pointers_to(job), {"not-yet-known"}).value_or(NodeComparison{}).failed.hosts, Texts{"a"});
}

Report report_of_rank(int rank, const std::string& cause, std::int64_t enqueued = 8, std::int64_t clock_ms = 1) {
    const Job job{
        .communicators = {communicator("a", rank, 3, enqueued, true)}, .started_ms = clock_ms, .observed_ms = clock_ms};
    Report report{.processes = {{.pid = 10 + rank, .rank = rank, .job = job}}};
    if (!cause.empty()) report.findings.push_back({.cause = cause, .confidence = Confidence::certain});
    return report;
}

TEST(Merging, TheFirstFaultIsFoundByCountsAndNotByClocks) {
    const Report merged =
        merge_reports({report_of_rank(0, "collective-timeout", 8, 1), report_of_rank(1, "out-of-memory", 8, 2),
                       report_of_rank(2, "illegal-address", 7, 99999)},
                      {});
    ASSERT_EQ(merged.findings.size(), 2U);
    EXPECT_EQ(merged.findings[0].cause, "illegal-address");
}

TEST(Merging, AnotherJobsFaultExplainsNothing) {
    std::vector reports{report_of_rank(0, "collective-timeout"), report_of_rank(2, "illegal-address", 7)};
    reports[1].processes[0].job.id = "earlier";
    EXPECT_EQ(merge_reports(reports, {}).findings.size(), 2U);
}

TEST(Merging, AJobMemberOfAnyTypeIsSurvived) {
    using Json = nlohmann::json;
    const Json whole = Json::parse(to_json(report_of_rank(0, "illegal-address")));
    const Json leaves = whole.flatten();
    for (const auto& entry : leaves.items()) {
        if (!entry.key().starts_with("/processes/0/")) continue;
        for (const Json& odd : {Json("x"), Json(-5), Json(UINT64_MAX), Json(1.5), Json(true)}) {
            Json damaged = whole;
            for (Json::json_pointer at(entry.key()); at.to_string() != "/processes/0"; at.pop_back()) {
                damaged[at] = odd;
                const std::vector reports{report_from_json(damaged.dump()), report_of_rank(1, "collective-timeout", 9)};
                EXPECT_FALSE(merge_reports(reports, {}).findings.empty());
            }
        }
    }
}

TEST(Attribution, GoesToTheRankThatTheTextNamesOrElseToTheCommand) {
    const Report command{.processes = {{.pid = 7}}};
    std::vector reports{report_of_rank(0, ""), report_of_rank(1, "")};
    attribute({{.cause = "out-of-memory", .origin = {.rank = 1}}}, command, reports);
    EXPECT_EQ(reports[1].findings.at(0).origin.pid, 11);
    attribute({{.cause = "out-of-memory", .origin = {.rank = 2}}}, command, reports);
    EXPECT_EQ(reports.at(2).findings.at(0).origin.pid, 7);
    EXPECT_EQ(reports.at(2).processes[0].rank, 2);
}

TEST(SiteAdvice, IsAddedOnceAndOnlyOnItsGpu) {
    Report report = report_of_rank(0, "out-of-memory");
    report.processes[0].gpus = {{"NVIDIA A100", "sm_80"}};
    const SiteAdvice site{{{"*", "A100", "here"}, {"*", "V100", "elsewhere"}, {"missing-arch", "", "another cause"}}};
    add_site_advice(report, site);
    add_site_advice(report, site);
    EXPECT_EQ(report.findings[0].advice, Texts{"here"});
}

}  // namespace
}  // namespace cudiag
