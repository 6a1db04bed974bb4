#include "names/statuses.hpp"

#include <gmock/gmock.h>

#include "analyzers/common/catalogue.hpp"

namespace cudiag {
namespace {

using testing::HasSubstr;

TEST(Statuses, EachHasAMeaningAnOutlookAndANextStep) {
    ASSERT_GT(all_statuses().size(), 300U);
    for (const Status& status : all_statuses()) {
        const StatusHelp* help = help_for(status);
        ASSERT_NE(help, nullptr) << status.name;
        // A mistyped key would be left as one word.
        for (const std::string& text : {help->meaning, help->outlook, help->next_step})
            EXPECT_THAT(text, HasSubstr(" ")) << status.name;
    }
}

TEST(Statuses, OnlyAStickyCodeNeedsARestart) {
    for (const Status& status : all_statuses()) {
        const bool needs_restart = help_for(status)->outlook.ends_with("the process restarts");
        EXPECT_EQ(needs_restart, uses_cuda_codes(status.library) && is_sticky(status.code)) << status.name;
    }
}

TEST(Statuses, ACodeFromTheFutureIsNamedByItsNumber) {
    const Status status = status_of(Library::runtime, 998);
    EXPECT_EQ(status.name, "error 998");
    EXPECT_EQ(help_for(status), nullptr);
}

}  // namespace
}  // namespace cudiag
