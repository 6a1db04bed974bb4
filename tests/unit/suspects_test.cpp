#include "sources/record/suspects.hpp"

#include <gmock/gmock.h>

namespace cudiag {
namespace {

using testing::ElementsAre;

class History : public testing::Test {
protected:
    record::Launch& launch(std::uint16_t stream, bool marked = false, std::uint64_t context = 1) {
        record::Stream& in = streams.at(stream);
        in.context = context;
        launches.push_back({.number = launches.size() + 1,
                            .ticket = ++in.enqueued,
                            .behind_marker = in.marked,
                            .context = context,
                            .stream = stream,
                            .state = record::LaunchState::queued});
        launches.back().skipped = static_cast<std::uint32_t>(in.enqueued - 1 - in.last_launch);
        in.last_launch = in.enqueued;
        if (marked) in.marked = in.enqueued;
        return launches.back();
    }

    void fence(std::uint16_t stream) { streams.at(stream).marked = ++streams.at(stream).enqueued; }

    std::vector<std::uint64_t> suspects() const {
        std::vector<std::uint64_t> numbers;
        for (const auto& suspect : find_suspects(launches, streams, 1).launches) numbers.push_back(suspect.number);
        return numbers;
    }

    bool is_complete() const { return find_suspects(launches, streams, 1).is_complete; }

    std::vector<record::Launch> launches;
    std::array<record::Stream, 4> streams{};
};

TEST_F(History, UnfinishedWorkOfEveryStreamInTheContextIsSuspect) {
    launch(1);
    launch(1);
    launch(2);
    launch(3, false, 2);
    streams[1].completed = 1;
    EXPECT_THAT(suspects(), ElementsAre(2, 3));
    EXPECT_TRUE(is_complete());
}

TEST_F(History, NothingBehindAnUnwrittenMarkerRan) {
    launch(1, true);
    launch(1, false);
    launch(1, true);
    launch(1, true);
    streams[1].completed = 1;
    EXPECT_THAT(suspects(), ElementsAre(2, 3));
}

TEST_F(History, AnotherThreadsLaunchMayHaveSlippedInBeforeTheMarker) {
    launch(1, true);
    launch(1, true).behind_marker = 0;
    launch(1, true);
    EXPECT_THAT(suspects(), ElementsAre(1, 2));
}

TEST_F(History, ACallThatHasNotReturnedIsSuspect) {
    record::Launch& issuing = launch(1);
    issuing.ticket = streams[1].enqueued = 0;
    issuing.state = record::LaunchState::issuing;
    EXPECT_THAT(suspects(), ElementsAre(1));
}

TEST_F(History, LostLaunchesAreAdmitted) {
    for (const bool marked : {false, true}) {
        launch(1, marked);
        launch(1, marked);
        launches.erase(launches.begin());
        EXPECT_FALSE(is_complete());
    }
}

TEST_F(History, LaunchesMadeAfterTheFaultWasSeenAreNotLost) {
    launch(1, true);
    launch(1, true);
    launches.pop_back();
    EXPECT_THAT(suspects(), ElementsAre(1));
    EXPECT_TRUE(is_complete());
}

TEST_F(History, NothingBehindAnUnwrittenFenceRan) {
    launch(1, true);
    fence(2);
    launch(2, true);
    EXPECT_THAT(suspects(), ElementsAre(1));
    streams[2].completed = 1;
    EXPECT_THAT(suspects(), ElementsAre(1, 2));
}

TEST_F(History, TicketsThatWentToNoLaunchAreNotLostLaunches) {
    for (int round = 0; round < 3; ++round) {
        fence(1);
        fence(1);
        launch(1);
    }
    fence(1);
    for (streams[1].completed = 0; streams[1].completed <= streams[1].enqueued; ++streams[1].completed)
        EXPECT_TRUE(is_complete()) << streams[1].completed;
    streams[1].completed = 2;
    launches.erase(launches.begin());
    EXPECT_FALSE(is_complete());
}

TEST_F(History, AContextThatLivesOnIsInnocent) {
    launch(1);
    launch(2, false, 2);
    streams[2].spared = 1;
    EXPECT_EQ(find_suspects(launches, streams, 0).launches.size(), 1);
}

TEST_F(History, TheOverflowSlotCountsAndDoesNotOrder) {
    launch(record::overflow_stream);
    launch(record::overflow_stream).state = record::LaunchState::finished;
    streams[record::overflow_stream].completed = 1;
    EXPECT_THAT(suspects(), ElementsAre(1));
    EXPECT_TRUE(is_complete());
}

}  // namespace
}  // namespace cudiag
