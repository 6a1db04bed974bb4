// The message rules are data, so these stand in for a compiler.
#include <gtest/gtest.h>

#include <fstream>
#include <set>

#include "analyzers/common/catalogue.hpp"
#include "analyzers/log/analyze.hpp"
#include "analyzers/log/look_up.hpp"
#include "analyzers/log/rules.hpp"
#include "names/statuses.hpp"
#include "sources/log/log_file.hpp"

namespace cudiag {
namespace {

void expect_known_causes(const Meaning& meaning) {
    for (const std::string& cause : meaning.causes) EXPECT_TRUE(catalogue().causes.contains(cause)) << cause;
    for (const std::string& cause : meaning.explains)
        EXPECT_TRUE(cause == "*" || catalogue().causes.contains(cause)) << cause;
    for (const std::string& fix : meaning.fixes) {
        const bool is_key = fix.find(' ') == std::string::npos;
        EXPECT_TRUE(!is_key || catalogue().causes.at(meaning.causes.front()).sentences.contains(fix)) << fix;
    }
    if (meaning.confidence == Confidence::certain && meaning.role != Role::ending) {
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

TEST(LogRules, EveryRuleAndReadingHasAnExample) {
    std::vector<std::string> examples(1);
    std::ifstream file(EXAMPLES);
    for (std::string line; std::getline(file, line);) {
        if (line.starts_with("## ")) examples.emplace_back();
        if (!line.starts_with("## ")) examples.back() += line + "\n";
    }
    std::set<const MessageRule*> rules;
    std::set<std::string> clues;
    for (const std::string& example : examples) {
        for (const Message& message : read_text(example, message_rules()).output.value_or(Output()).messages) {
            rules.insert(message.rule);
            for (const auto& [name, words] : message.clues) clues.insert(name);
        }
    }
    for (const MessageRule& rule : message_rules().messages) {
        const bool is_from_table = rule.match_case && !rule.status.empty();  // the next test has these
        EXPECT_TRUE(rule.phrases.empty() || is_from_table || rules.contains(&rule)) << rule.phrases.front();
    }
    for (const Reading& reading : message_rules().readings)
        EXPECT_TRUE(clues.contains(reading.name)) << reading.of.front() << ": " << reading.line << reading.nearby;
}

TEST(LogRules, EveryFailingStatusIsReadByNameAndByText) {
    const auto is_found = [](const std::string& line) {
        return !analyze_output(read_text(line, message_rules())).empty();
    };
    for (const Status& status : all_statuses()) {
        if (meaning_of(status).role >= Role::hint || status.name == "ncclNumResults") continue;
        EXPECT_TRUE(is_found("mesher gave up: " + status.name)) << status.name;
        EXPECT_TRUE(status.message.empty() || is_found("mesher: the GPU says " + status.message)) << status.message;
    }
}

TEST(LogRules, EveryStatusAndCauseCanBeLookedUp) {
    for (const Status& status : all_statuses()) EXPECT_TRUE(look_up(status.name)) << status.name;
    for (const auto& [id, cause] : catalogue().causes) EXPECT_EQ(look_up(id).value().findings.at(0).cause, id);
}

}  // namespace
}  // namespace cudiag
