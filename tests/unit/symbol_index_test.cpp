#include "sources/binary/symbol_index.hpp"

#include <gtest/gtest.h>

namespace cudiag {
namespace {

TEST(SymbolIndex, ASymbolOfAnySizeHoldsJustItsOwnBytes) {
    for (const std::uint64_t begin : {0x1U, 0xffffU, 0x10000U, 0x7654321U}) {
        for (const std::uint64_t size : {0x1U, 0x2U, 0xffffU, 0x10000U, 0x10001U, 0x10002U, 0x5000000U}) {
            SymbolIndex index;
            index.add({begin, size, "f"});
            EXPECT_EQ(index.name_at(begin - 1), nullptr);
            EXPECT_STREQ(index.name_at(begin), "f");
            EXPECT_STREQ(index.name_at(begin + size - 1), "f");
            EXPECT_EQ(index.name_at(begin + size), nullptr);
        }
    }
}

TEST(SymbolIndex, AnInnerSymbolHidesOnlyItsPartOfAnOuterOne) {
    SymbolIndex index;
    index.add({1000, 100, "outer"});
    index.add({1010, 10, "inner"});
    index.add({1015, 0, "label"});
    EXPECT_STREQ(index.name_at(1015), "inner");
    EXPECT_STREQ(index.name_at(1020), "outer");
}

}  // namespace
}  // namespace cudiag
