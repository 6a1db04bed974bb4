#include <gtest/gtest.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "sources/record/formats.hpp"

namespace cudiag {
namespace {

// A record of nothing but zeros after its table.
std::size_t read_blank_record(std::span<char> into, std::size_t offset) {
    record::Contents contents{record::magic, record::format_version, record::sections.size()};
    std::ranges::copy(record::sections, contents.sections.begin());
    if (offset == 0) std::memcpy(into.data(), &contents, std::min(into.size(), sizeof contents));
    return into.size();
}

TEST(LoadedRecordDeathTest, TheByteAfterItsLastCannotBeRead) {
    const LoadedRecord loaded = load_record(read_blank_record);
    const volatile char* end = reinterpret_cast<const char*>(loaded.data.get() + 1);
    EXPECT_EQ(char{end[-1]}, 0);
    EXPECT_EXIT(std::exit(end[0]), testing::KilledBySignal(SIGSEGV), "");
}

}  // namespace
}  // namespace cudiag
