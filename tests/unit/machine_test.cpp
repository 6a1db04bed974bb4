#include <gmock/gmock.h>

#include "analyzers/architectures/build.hpp"
#include "analyzers/libraries/libraries.hpp"

namespace cudiag {
namespace {

TEST(Wheels, OneIsNamedOnlyIfNoOtherHasTheFile) {
    EXPECT_EQ(wheel_of("libcublasLt.so.12"), "nvidia-cublas-cu12");
    EXPECT_EQ(wheel_of("libcudnn.so.9"), std::nullopt);  // each CUDA has a wheel with that file
}

Fit::Verdict verdict(GpuCode::Owner owner, const std::vector<CodeGroup>& groups, int arch, int driver = 0) {
    CudaBinary binary{.code = {.owner = owner}, .groups = groups};
    for (const CodeGroup& group : groups)
        binary.code.archs.insert(binary.code.archs.end(), group.archs.begin(), group.archs.end());
    return fit_of(binary, arch, driver).verdict;
}

TEST(Fit, AFewImagesForAGpuDoNotMakeALibraryRunOnIt) {
    const std::vector<CodeGroup> groups{{{"sm_80", "sm_90"}, 0, 400}, {{"sm_70"}, 0, 2}, {{"sm_89"}, 0, 1}};
    for (const auto owner : {GpuCode::Owner::pytorch, GpuCode::Owner::nvidia})
        EXPECT_EQ(verdict(owner, groups, 80), Fit::Verdict::yes);
    EXPECT_EQ(verdict(GpuCode::Owner::pytorch, groups, 70), Fit::Verdict::partly);
    EXPECT_EQ(verdict(GpuCode::Owner::nvidia, groups, 70), Fit::Verdict::no);
    EXPECT_EQ(verdict(GpuCode::Owner::user, groups, 80), Fit::Verdict::partly);
}

TEST(Fit, KernelsForOneGpuAloneAreNoFlaw) {
    const std::vector<CodeGroup> groups{{{"sm_80", "sm_90"}, 0, 1}, {{"sm_90a", "sm_100f"}, 0, 1}};
    EXPECT_EQ(verdict(GpuCode::Owner::user, groups, 80), Fit::Verdict::yes);
    EXPECT_EQ(verdict(GpuCode::Owner::user, groups, 103), Fit::Verdict::partly);
}

TEST(Fit, PtxNeedsADriverThatReadsIt) {
    const std::vector<CodeGroup> groups{{{"sm_75", "compute_75"}, 87, 1}};
    EXPECT_EQ(verdict(GpuCode::Owner::user, groups, 75, 12020), Fit::Verdict::yes);
    EXPECT_EQ(verdict(GpuCode::Owner::user, groups, 80, 12020), Fit::Verdict::ptx_too_new);
    EXPECT_EQ(verdict(GpuCode::Owner::user, groups, 80, 12080), Fit::Verdict::ptx);
    EXPECT_EQ(verdict(GpuCode::Owner::user, groups, 80, 99000), Fit::Verdict::ptx);  // a driver newer than the table
}

}  // namespace
}  // namespace cudiag
