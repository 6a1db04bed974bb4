// The message rules are data, so these stand in for a compiler.
#include <gtest/gtest.h>

#include <set>

#include "analyzers/common/catalogue.hpp"
#include "analyzers/log/look_up.hpp"
#include "analyzers/log/rules.hpp"
#include "names/statuses.hpp"

namespace cudiag {
namespace {

void expect_known_causes(const Meaning& meaning) {
    for (const std::string& cause : meaning.causes) EXPECT_TRUE(catalogue().causes.contains(cause)) << cause;
    for (const std::string& cause : meaning.explains)
        EXPECT_TRUE(cause == "*" || catalogue().causes.contains(cause)) << cause;
    if (meaning.confidence == Confidence::certain) {
        EXPECT_EQ(meaning.causes.size(), 1U) << meaning.causes.front();
    }
}

TEST(LogRules, EveryNameIsKnown) {
    std::set<std::string> subjects;
    for (const MessageRule& rule : message_rules().messages) {
        expect_known_causes(rule.meaning);
        EXPECT_EQ(status_by_name(rule.status).value_or(Status{}).name, rule.status);
        for (const std::string& phrase : rule.phrases)  // JSON may escape these
            EXPECT_EQ(phrase.find_first_of("<>&\"\\"), std::string::npos) << phrase;
        subjects.insert({rule.name, rule.status});
    }
    for (const Reading& reading : message_rules().readings) {
        expect_known_causes(reading.meaning);
        for (const std::string& name : reading.of) EXPECT_TRUE(subjects.contains(name)) << name;
    }
}

TEST(LogRules, EveryStatusAndCauseCanBeLookedUp) {
    for (const Status& status : all_statuses()) EXPECT_TRUE(look_up(status.name)) << status.name;
    for (const auto& [id, cause] : catalogue().causes) EXPECT_EQ(look_up(id).value().findings.at(0).cause, id);
}

}  // namespace
}  // namespace cudiag
