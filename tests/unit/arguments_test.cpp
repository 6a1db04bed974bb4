#include "sources/record/arguments.hpp"

#include <gmock/gmock.h>

#include "sources/record/kernel_source.hpp"

namespace cudiag {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

template <typename... Values>
Launch decoded(const std::string& mangled, Values... values) {
    GivenParameters given{.sizes = {{sizeof values, sizeof values}...}};
    (given.bytes.append(reinterpret_cast<const char*>(&values), sizeof values), ...);
    Launch launch{.kernel = {mangled}};
    decode_parameters(given, launch);
    return launch;
}

auto value(const char* text) { return testing::Field(&ScalarArgument::value, text); }

constexpr std::uint64_t address = 0x7f1200000000;

TEST(Arguments, AMangledNameTypesTheNumbers) {
    const Launch launch = decoded("_Z1ksjdPf", std::int16_t{-2}, 4000000000U, 0.25, address);
    EXPECT_THAT(launch.scalars, ElementsAre(value("-2"), value("4000000000"), value("0.25")));
    EXPECT_THAT(launch.pointers, ElementsAre(testing::Field(&PointerArgument::name, "argument 4")));
}

TEST(Arguments, WithoutTypesALargeCountIsNoPointerAndARealNumberNoCount) {
    const Launch launch = decoded("k", std::uint64_t{5'000'000'000}, 1.5F, address);
    EXPECT_THAT(launch.scalars, ElementsAre(value("5000000000"), value("1069547520 or 1.5")));
    EXPECT_THAT(launch.pointers, ElementsAre(testing::Field(&PointerArgument::address, address)));
}

TEST(Arguments, NumbasNamesDoNotTypeItsParameters) {
    EXPECT_THAT(decoded("_ZN8__main__3addB2v1Ef", 7).scalars, IsEmpty());
}

TEST(Arguments, BytesThatAreMissingAreUnread) {
    Launch launch{.kernel = {"_Z1k1Si"}};
    decode_parameters({.sizes = {{400, 16}, {4, 4}}, .bytes = "short"}, launch);
    EXPECT_THAT(launch.unread, ElementsAre("argument 1", "argument 2"));
}

TEST(KernelSource, NamesTheParametersOfTheDefinitionAtThatLine) {
    const std::string text = R"(__global__ void blur(int);
        __global__ void blur(const float* __restrict__ in,  // rows (padded), first
                             Pair<int, int> size, unsigned int, float *out, int radius = 2) {
            if (radius) { return; }
        }
        __global__ void blur(char pixels[]) { extern __shared__ char tile[]; })";
    const KernelSource first = read_kernel_source(text, "blur", 5), second = read_kernel_source(text, "blur", 6);
    EXPECT_THAT(first.parameters, ElementsAre("in", "size", "", "out", "radius"));
    EXPECT_FALSE(first.declares_dynamic_shared);
    EXPECT_THAT(second.parameters, ElementsAre("pixels"));
    EXPECT_TRUE(second.declares_dynamic_shared);
    EXPECT_THAT(read_kernel_source(text, "lur", 6).parameters, IsEmpty());
}

}  // namespace
}  // namespace cudiag
