#include <gmock/gmock.h>

#include <fstream>

#include "analyzers/culprit/fusion.hpp"
#include "sources/compiled/compiler_cache.hpp"

namespace cudiag {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr std::string_view code = R"(# Graph fragment:
#   %arg1_1 : Tensor "i64[4][1]cuda:0" = PlaceHolder[target=arg1_1]
#   %arg0_1 : Tensor "f32[9, 2][2, 1]cuda:0" = PlaceHolder[target=arg0_1]
#   %embedding : Tensor "f32[4, 2][2, 1]cuda:0" = call_function[target=torch.ops.aten.embedding.default](args = (%arg0_1, %arg1_1), kwargs = {})
triton_0 = async_compile.triton('triton_0', '''
    triton_0.run(arg1_1, arg0_1, buf0, 8, stream=stream0)
    triton_0.run(arg3_1, arg2_1, buf1, 8, stream=stream0)
    extern_kernels.mm(buf0, reinterpret_tensor(arg4_1, (2, 2), (1, 2), 0), out=buf2)
    extern_kernels.mm(buf1, buf2, out=buf3)
)";
constexpr int first_use = 6, second_use = 7, with_weight = 8, without_weight = 9;

std::string listing(const std::string& file) {
    const std::string heading = "  # File: " + file;
    return heading +
           ":1 in f, code: a = one(i)\n  embedding: \"f32\" = torch.ops.aten.embedding.default(arg0_1, arg1_1)\n" +
           heading +
           ":2 in f, code: b = two(j)\n  embedding_1: \"f32\" = torch.ops.aten.embedding.default(arg2_1, arg3_1)\n" +
           heading + ":3 in f, code: c = fc(a)\n  permute: \"f32\" = torch.ops.aten.permute.default(arg4_1, [1, 0])\n" +
           "  mm: \"f32\" = torch.ops.aten.mm.default(embedding, permute);  permute = None\n" +  //
           heading + ":4 in f, code: d = b @ c\n  mm_1: \"f32\" = torch.ops.aten.mm.default(embedding_1, mm)\n";
}

int line_of(const std::vector<FusedOperation>& operations) { return operations.at(0).place.value_or(Frame{}).line; }

TEST(CompiledGraph, TellsTheUsesOfOneKernelApart) {
    const CompiledGraph graph(code, listing("/a/model.py"));
    const FusedOperation look_up = graph.operations_at(first_use).at(0);
    EXPECT_EQ(look_up.indexed, 9);
    EXPECT_EQ(look_up.index_parameter, 0);
    EXPECT_EQ(line_of(graph.operations_at(first_use)), 1);
    EXPECT_EQ(line_of(graph.operations_at(second_use)), 2);
}

TEST(CompiledGraph, PlacesAProductOnlyIfItsInputsSingleItOut) {
    const CompiledGraph graph(code, listing("/a/model.py"));
    EXPECT_EQ(line_of(graph.operations_at(with_weight)), 3);
    EXPECT_EQ(line_of(graph.operations_at(without_weight)), 0);
    EXPECT_TRUE(graph.operations_at(0).empty() && graph.operations_at(1000).empty());
}

class CacheOfAnotherProgram : public testing::Test {
protected:
    CacheOfAnotherProgram() {
        const std::string key = "c" + std::string(51, 'a'), text = listing(root_ / "old/model.py");
        const auto size = std::bit_cast<std::array<char, 4>>(static_cast<std::uint32_t>(text.size()));
        write("cache/aa/" + key + ".py", std::string(code));
        write("cache/fxgraph/bb/key/entry",
              key + "inductor_post_grad_graph_str\x94X" + std::string(size.data(), 4) + text);
        write("old/model.py", "a = one(i)\n");
        stack_ = {{"call", root_ / "cache/aa" / (key + ".py"), first_use}, {"<module>", root_ / "new/train.py", 5}};
    }
    ~CacheOfAnotherProgram() override { fs::remove_all(root_); }

    void write(const std::string& name, const std::string& text) const {
        fs::create_directories((root_ / name).parent_path());
        std::ofstream(root_ / name) << text;
    }

    Frame place() const {
        const auto operations = CompilerCache(root_ / "new").operations_at(stack_, OwnCode());
        return operations.value_or(std::vector<FusedOperation>()).at(0).place.value_or(Frame{});
    }

private:
    fs::path root_ = fs::path(testing::TempDir()) / ("compiled-" + std::to_string(getpid()));
    std::vector<Frame> stack_;
};

TEST_F(CacheOfAnotherProgram, GivesTheLineWhereTheCodeIsNow) {
    write("new/model.py", "# moved\n\n    a = one(i)\n");
    EXPECT_THAT(place().file, testing::EndsWith("new/model.py"));
    EXPECT_EQ(place().line, 3);
}

TEST_F(CacheOfAnotherProgram, GivesNoLineThatThisProgramLacks) {
    write("new/model.py", "x = table(i)\n");
    EXPECT_EQ(place().file, "");
}

FusedOperation look_up_at(int line, std::int64_t size) {
    return {"embedding", Frame{.file = "model.py", .line = line}, true, true, size};
}

TEST(Fusion, TheAssertionsBoundPicksTheLookUp) {
    const Launch launch{.site = {.fused = {look_up_at(1, 100), look_up_at(2, 12)}}};
    const Assertion assertion{.condition = "index out of bounds: 0 <= tmp11 < 12"};
    EXPECT_EQ(compiled_limit(launch, &assertion), 12);
    EXPECT_EQ(compiled_limit(launch, nullptr), std::nullopt);
    EXPECT_EQ(line_of(failed_look_ups(launch, &assertion)), 2);
}

TEST(Fusion, SaysWhenTheLineIsOneOfSeveralOrNotKnown) {
    Finding several{.origin = {.site = {.is_compiled = true, .fused = {look_up_at(1, 9), look_up_at(2, 9)}}}};
    place_in_compiled_code(several);
    EXPECT_THAT(several.evidence, testing::Contains(HasSubstr("fused model.py:1, model.py:2")));
    Finding unknown{.origin = {.site = {.is_compiled = true}}};
    place_in_compiled_code(unknown);
    EXPECT_THAT(unknown.fixes, ElementsAre(HasSubstr("TORCH_COMPILE_DISABLE=1")));
}

}  // namespace
}  // namespace cudiag
