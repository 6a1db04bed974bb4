#include <gmock/gmock.h>

#include "analyzers/history/ledger.hpp"
#include "analyzers/history/suspicion.hpp"

namespace cudiag {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class Cluster {
public:
    Cluster& run(int jobs, const std::string& host, const std::string& user, const std::string& cause = "",
                 const std::string& command = "train") {
        for (int job = 0; job < jobs; ++job) {
            Stay stay{1, host, std::to_string(++jobs_), user, command};
            if (!cause.empty()) stay.failures.push_back({cause, "GPU-1"});
            ledger_.add(stay);
        }
        return *this;
    }

    std::vector<std::string> suspects() {
        std::vector<std::string> hosts;
        for (const History::Node& node : ledger_.sum_up().nodes) {
            if (node.is_suspect) hosts.push_back(node.host);
        }
        return hosts;
    }

private:
    Ledger ledger_;
    int jobs_ = 0;
};

TEST(PastJobs, FishersTestHasItsKnownValues) {
    EXPECT_NEAR(chance_of_at_least(5, 6, 5, 12), 6.0 / 792, 1e-12);
    EXPECT_NEAR(chance_of_at_least(3, 4, 4, 8), 17.0 / 70, 1e-12);
    EXPECT_NEAR(chance_of_at_least(0, 4, 4, 8), 1, 1e-12);
}

TEST(PastJobs, ANodeThatFailsFiveJobsOfSixIsSuspect) {
    Cluster cluster;
    cluster.run(5, "c", "ann", "illegal-address").run(1, "c", "ann").run(6, "a", "ann").run(5, "b", "ann");
    EXPECT_THAT(cluster.run(1, "b", "ann", "illegal-address").suspects(), ElementsAre("c"));
}

TEST(PastJobs, SoIsOneWhereSeveralUsersFailWhoRanNowhereElse) {
    Cluster cluster;
    for (const char* user : {"u1", "u2", "u3", "u4"}) cluster.run(1, "c", user, "kernel-failure");
    EXPECT_THAT(cluster.run(20, "a", "ann").suspects(), ElementsAre("c"));
}

TEST(PastJobs, ABugThatFollowsItsUserIsNot) {
    Cluster cluster;
    cluster.run(20, "a", "ann").run(20, "b", "ann").run(2, "c", "ann");
    EXPECT_THAT(cluster.run(9, "c", "bob", "illegal-address").suspects(), IsEmpty());
    EXPECT_THAT(cluster.run(2, "a", "bob", "illegal-address").suspects(), IsEmpty());
    EXPECT_THAT(cluster.run(30, "b", "bob", "", "evaluate").suspects(), IsEmpty());
}

TEST(PastJobs, NorAreBadDataAndBadLuck) {
    Cluster cluster;
    cluster.run(20, "a", "ann").run(9, "b", "ann", "label-out-of-range").run(2, "c", "ann", "illegal-address");
    EXPECT_THAT(cluster.suspects(), IsEmpty());
    EXPECT_THAT(cluster.run(1, "c", "ann", "illegal-address").run(20, "c", "ann").suspects(), IsEmpty());
}

TEST(PastJobs, AJobCountsOnceOnEachOfItsNodes) {
    Ledger ledger;
    for (int repeat = 0; repeat < 2; ++repeat) {
        ledger.add({1, "a", "7", "ann"});
        ledger.add({1, "b", "7", "ann", "", {{"illegal-address", "GPU-1"}}});
    }
    const History history = ledger.sum_up();
    EXPECT_EQ(std::tuple(history.jobs, history.failed, history.causes.at(0).jobs), std::tuple(1U, 1U, 1U));
    EXPECT_EQ(std::tuple(history.nodes.at(0).host, history.nodes[0].jobs, history.nodes[0].failed),
              std::tuple("b", 1U, 1U));
    EXPECT_EQ(history.nodes.at(1).failed, 0U);
}

}  // namespace
}  // namespace cudiag
