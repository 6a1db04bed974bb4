#include <gmock/gmock.h>

#include "analyzers/diagnosis/diagnose.hpp"
#include "analyzers/memory/holders.hpp"
#include "names/statuses.hpp"
#include "report/json/json.hpp"

namespace cudiag {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

constexpr std::uint64_t culprit = 100, mebibyte = 1 << 20;

Finding bad_label(std::int64_t value, std::uint64_t bad_count, std::uint64_t passed, Companion companion = {}) {
    Launch launch{.number = culprit, .kernel = {"nll_loss_forward", "nll_loss_forward"}};
    launch.site.python = {{"train", "a.py", 12}};
    launch.scan = {.count = 8,
                   .examined = 8,
                   .bad_count = bad_count,
                   .first_value = value,
                   .largest = value,
                   .limit = 10,
                   .earlier_checks = passed};
    const Evidence evidence{
        .process = {.pid = 1},
        .fault = Fault{.status = status_of(Library::runtime, status::device_assert), .suspects = {launch}},
        .companion = std::move(companion)};
    return diagnose(evidence).findings.at(0);
}

ValueSource in_batch(std::int64_t batch, bool was_copied, std::int64_t pass = 1) {
    return {.launch = culprit,
            .position = {1},
            .batch = batch,
            .pass = pass,
            .sample = batch * 8,
            .was_copied = was_copied};
}

std::optional<std::int64_t> sample_among(std::vector<ValueSource> sources) {
    return bad_label(12, 1, 0, {.sources = std::move(sources)}).origin.sample;
}

TEST(When, OneBadValueAfterManyGoodOnesPointsAtTheRow) {
    EXPECT_THAT(bad_label(9999, 1, 300).fixes, ElementsAre(StartsWith("find the row")));
    EXPECT_THAT(bad_label(12, 1, 300).fixes, ElementsAre(StartsWith("find the row"), HasSubstr("at least 13")));
    EXPECT_THAT(bad_label(12, 8, 300).fixes, ElementsAre(HasSubstr("lower bound")));  // data that is sorted by class
    EXPECT_THAT(bad_label(12, 1, 3).fixes, ElementsAre(HasSubstr("lower bound")));
}

TEST(When, OfEqualBatchesTheFirstThatReachedTheGpuFailed) {
    EXPECT_EQ(sample_among({in_batch(5, true), in_batch(4, true), in_batch(3, false)}), 32);
    EXPECT_EQ(sample_among({in_batch(5, false), in_batch(4, false)}), std::nullopt);
    EXPECT_EQ(sample_among({in_batch(5, true), in_batch(4, true, 2)}), std::nullopt);
}

TEST(When, ALoopGivesTheBatchOnlyForItsOwnLinesAndWhileItRuns) {
    const auto batch = [](int last_line, std::vector<DataLoop::Turn> turns) {
        return bad_label(12, 1, 0, {.loops = {{"a.py", "train", 10, last_line, std::move(turns)}}}).origin.batch;
    };
    EXPECT_EQ(batch(14, {{80, 6}, {90, 7}, {culprit, 8}, {120, -1}}), 7);
    EXPECT_EQ(batch(11, {{90, 7}}), std::nullopt);
    EXPECT_EQ(batch(14, {{80, 6}, {90, -1}}), std::nullopt);
}

Finding with_series(std::initializer_list<std::uint64_t> mebibytes) {
    MemoryCensus census{.allocated = 1000 * mebibyte, .holders = {{Holder::Kind::unnamed, "", "", 1000 * mebibyte}}};
    for (const std::uint64_t size : mebibytes) census.by_batch[std::ssize(census.by_batch)] = size * mebibyte;
    Draft draft("out-of-memory", Confidence::certain);
    describe_holders(draft, census);
    return draft.finding();
}

TEST(Holders, OnlyASteadyRiseIsGrowth) {
    EXPECT_TRUE(with_series({100, 300, 500, 700, 900}).facts.contains("grew"));
    EXPECT_FALSE(with_series({100, 700, 701, 702, 703}).facts.contains("grew"));  // the optimizer's first step
    EXPECT_FALSE(with_series({100, 300, 200, 400, 300, 500, 600}).facts.contains("grew"));
    EXPECT_FALSE(with_series({900, 901, 902, 903, 904}).facts.contains("grew"));
}

TEST(Holders, AreStoredAsNamesAndBytes) {
    const Report stored = report_from_json(to_json(Report{.findings = {with_series({})}}));
    EXPECT_THAT(stored.findings.at(0).fact<std::vector<NamedBytes>>("holders").value(),
                ElementsAre(NamedBytes{"other tensors", 1000 * mebibyte}));
}

}  // namespace
}  // namespace cudiag
