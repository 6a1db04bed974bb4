#include <gmock/gmock.h>

#include "analyzers/log/rules.hpp"
#include "sources/log/figures.hpp"
#include "sources/log/rulebook.hpp"

namespace cudiag {
namespace {

TEST(Rulebook, EveryPatternCompiles) {
    const Rulebook& book = rulebook_of(message_rules());
    for (const Rulebook::Entry& entry : book.entries) {
        EXPECT_TRUE(entry.pattern.compiled().ok() && entry.unless.compiled().ok());
        for (const LogPattern& detail : entry.details) EXPECT_TRUE(detail.compiled().ok());
    }
    for (const Rulebook::ReadingEntry& entry : book.readings)
        EXPECT_TRUE(entry.line.compiled().ok() && entry.before.compiled().ok() && entry.nearby.compiled().ok());
}

TEST(PhraseFinder, FindsEveryPhraseAtEitherParityAndAtTheTextsEnds) {
    std::vector<std::string> phrases;
    for (const MessageRule& rule : message_rules().messages)
        phrases.insert(phrases.end(), rule.phrases.begin(), rule.phrases.end());
    const PhraseFinder finder(phrases);
    for (std::size_t index = 0; index < phrases.size(); ++index) {
        for (const std::string lead : {"", "."}) {
            const std::string text = lead + phrases[index];
            std::vector<PhraseFinder::Hit> hits;
            finder.find(text, 0, text.size(), hits);
            const auto is_it = [&](const PhraseFinder::Hit& hit) {
                return hit.phrase == index && hit.begin == lead.size() && hit.end == text.size();
            };
            EXPECT_TRUE(std::ranges::any_of(hits, is_it)) << text;
        }
    }
}

TEST(Figures, SizesAsFrameworksWriteThem) {
    EXPECT_EQ(parse_size("1.50 GiB"), 3ULL << 29);
    EXPECT_EQ(parse_size("726.75MB"), 2907ULL << 18);
    EXPECT_EQ(parse_size("1,024 bytes"), 1024U);
    EXPECT_EQ(parse_size("4096"), 4096U);
    EXPECT_EQ(parse_size("99999999999 EiB"), 1ULL << 60);
}

}  // namespace
}  // namespace cudiag
