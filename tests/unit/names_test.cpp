#include "names/symbols.hpp"

#include <gtest/gtest.h>

#include "names/archs.hpp"
#include "names/libraries.hpp"
#include "support/text/text.hpp"

namespace cudiag {

TEST(Names, KernelsKeepShortTemplateArguments) {
    EXPECT_EQ(kernel_from_symbol("_ZN3net8convolveIfEEvPT_").name, "convolve<float>");
    EXPECT_EQ(kernel_from_symbol("_ZN8__main__3addB2v1B3cw5Ei").name, "add");
    EXPECT_EQ(kernel_from_symbol("triton_poi_fused_0").name, "triton_poi_fused_0");
}

TEST(Names, LongArgumentsGiveWayToTheOperation) {
    const char* fill =
        "_ZN2at6native29vectorized_elementwise_kernelILi4ENS0_11FillFunctorIfEESt5arrayIPcLm1EEEEviT0_T1_";
    EXPECT_EQ(kernel_from_symbol(fill).name, "vectorized_elementwise_kernel<FillFunctor>");
}

TEST(Names, ALibrarysLauncherGoesByTheUsersFunctor) {
    const auto name = [](const std::string& signature) { return kernel_from_symbol("void " + signature + "()").name; };
    EXPECT_EQ(name("cub::V3::transform_kernel<cub::V3::hub<true, float*>::policy1000, unsigned long, ops::Saxpy>"),
              "transform_kernel<ops::Saxpy>");
    EXPECT_EQ(name("cub::static_kernel<long, cub::op_wrapper_t<long, main::{lambda(float&)#2}, float*> >"),
              "static_kernel<lambda 2 in main>");
    EXPECT_EQ(name("Kokkos::Impl::launch<Kokkos::Impl::ParallelFor<Heat::step(int)::{lambda(int)#1}, Kokkos::Cuda> >"),
              "launch<lambda 1 in Heat::step>");
    EXPECT_EQ(name("cub::DeviceReduceKernel<cub::policy<Point>, Point*, unsigned int, Nearest>"),
              "DeviceReduceKernel<Nearest>");
    EXPECT_EQ(name("cub::DeviceReduceKernel<float*, cuda::std::__4::plus<void> >"), "DeviceReduceKernel<plus>");
}

TEST(Names, SignaturesAsCompilersPrintThem) {
    EXPECT_EQ(base_name("void at::native::<unnamed>::pick(T *, long) [with T = float]"), "pick");
    EXPECT_EQ(qualified_name("std::vector<int> a::(anonymous namespace)::B<int>::f<char>(int) const"), "a::B::f");
    EXPECT_EQ(qualified_name("bool a::operator<(a, a)"), "a::operator<");
    EXPECT_EQ(qualified_name("a::operator()(int)"), "a::operator()");
    EXPECT_EQ(documented_name("__cudaLaunchKernel_ptsz"), "cudaLaunchKernel");
}

TEST(LibraryNames, AWheelsPrivateCopyKeepsItsStemAndVersion) {
    EXPECT_EQ(library_stem("/x/libcudart-d0da41ae.so.11.0"), "libcudart");
    EXPECT_EQ(library_major("/x.so.3/libcudart-d0da41ae.so.11.0"), 11);
    EXPECT_EQ(library_stem("libnvrtc-builtins.so.13.0"), "libnvrtc-builtins");
}

TEST(Archs, WhatRunsWhere) {
    EXPECT_TRUE(runs_on("sm_80", 86));
    EXPECT_FALSE(runs_on("sm_86", 80));
    EXPECT_FALSE(runs_on("sm_80", 90));
    EXPECT_TRUE(runs_on("compute_80", 120));
    EXPECT_FALSE(runs_on("compute_120", 110));
    EXPECT_TRUE(runs_on("sm_90a", 90));
    EXPECT_FALSE(runs_on("compute_100a", 103));
    EXPECT_TRUE(runs_on("sm_100f", 103));
    EXPECT_FALSE(runs_on("compute_100f", 120));
}

TEST(Text, ShellWordsCannotEscape) {
    EXPECT_EQ(shell_quoted("1,2"), "1,2");
    EXPECT_EQ(shell_quoted(""), "''");
    EXPECT_EQ(shell_quoted("a'; $(b)"), R"('a'\''; $(b)')");
}

TEST(Text, OnlyHarmlessCharactersArePrinted) {
    EXPECT_EQ(printable("größe 日本 🙂"), "größe 日本 🙂");
    EXPECT_EQ(printable("\x1b[2J\r\n\xc2\x9b\xff\xe2\x82"), R"(\x1b[2J\x0d\x0a\xc2\x9b\xff\xe2\x82)");
}

}  // namespace cudiag
