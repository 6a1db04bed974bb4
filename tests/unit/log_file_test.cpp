#include "sources/log/log_file.hpp"

#include <gtest/gtest.h>

#include "tests/tools/memory_file.hpp"

namespace cudiag {
namespace {

std::string quote_in(const std::string& bytes) {
    static const MessageRules rules{.messages = {{.name = "test", .phrases = {"it went wrong"}}}};
    const MemoryFile file(bytes);
    const Output output = read_logs({file.path()}, rules).output.value_or(Output());
    return output.messages.empty() ? "" : output.messages.front().quote;
}

template <typename Unit>
std::string bytes_of(const std::basic_string<Unit>& text, bool is_big_endian) {
    std::string bytes;
    for (const Unit unit : text) {
        for (std::size_t at = 0; at < sizeof unit; ++at)
            bytes += static_cast<char>(unit >> 8 * (is_big_endian ? sizeof unit - 1 - at : at));
    }
    return bytes;
}

TEST(LogFiles, KeepEveryLetterInEachEncoding) {
    const std::string line = "zoé: it went wrong 🙂";
    const std::u16string wide = u"zoé: it went wrong 🙂";
    for (const std::string& bytes :
         {line, "\xef\xbb\xbf" + line, std::string(300'001, '\0') + line, bytes_of(wide, false), bytes_of(wide, true),
          bytes_of(u"\ufeff" + wide, false), bytes_of(u"\ufeff" + wide, true),
          bytes_of(std::u16string(200'001, u'\n') + wide, false),
          bytes_of(std::u32string(U"\ufeffzoé: it went wrong 🙂"), false)})
        EXPECT_EQ(quote_in(bytes), line);
    EXPECT_EQ(quote_in("zo\xe9: it went wrong"), "zoé: it went wrong");
}

TEST(LogFiles, AMessageIsFoundWhereTheStartHidesTheEncoding) {
    EXPECT_EQ(quote_in(bytes_of(std::u16string(u"训练开始\nit went wrong\n"), false)), "it went wrong");
    EXPECT_EQ(quote_in("started\n" + bytes_of(std::u16string(u"it went wrong\n"), false)), "it went wrong");
}

}  // namespace
}  // namespace cudiag
