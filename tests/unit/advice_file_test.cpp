#include <gtest/gtest.h>

#include "sources/site/advice_file.hpp"

namespace cudiag {
namespace {

TEST(SiteAdvice, SaysWhatIsWrongWithAFile) {
    for (const auto& [text, reason] : {std::pair{"", "format = 1"},
                                       {"format = 2", "newer"},
                                       {"format = 1\nadvice = 3", "line 2"},
                                       {"format = 1\n[[advice]]\ncause = 'x'", "needs a `cause` and a `text`"},
                                       {"format = 1\n[", "line 2"}}) {
        try {
            parse_site_advice(text);
            ADD_FAILURE() << text;
        } catch (const std::runtime_error& error) {
            EXPECT_NE(std::string(error.what()).find(reason), std::string::npos) << error.what();
        }
    }
}

}  // namespace
}  // namespace cudiag
