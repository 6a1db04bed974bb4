#include <gmock/gmock.h>

#include "sources/machine/host.hpp"
#include "sources/machine/launcher.hpp"
#include "sources/machine/measure.hpp"

namespace cudiag {
namespace {

using testing::ElementsAre;

std::vector<std::string> parsed(std::string_view text) {
    const auto failure = parse_loader_message(text);
    return failure ? std::vector{failure->library, failure->needed_by, failure->symbol} : std::vector<std::string>();
}

TEST(LoaderMessages, EachFormGivesTheLibraryItsUserAndTheSymbol) {
    const std::string absent = ": cannot open shared object file: No such file or directory";
    EXPECT_THAT(parsed("ImportError: libcudnn.so.9" + absent), ElementsAre("libcudnn.so.9", "", ""));
    EXPECT_THAT(parsed("OSError('/opt/x/libnccl.so.2" + absent + "')"), ElementsAre("libnccl.so.2", "", ""));
    EXPECT_THAT(parsed("./my app: error while loading shared libraries: libcudart.so.11.0" + absent + "\r\n"),
                ElementsAre("libcudart.so.11.0", "./my app", ""));
    EXPECT_THAT(parsed("ImportError: /a b/libcusparse.so.12: undefined symbol: __nvJitLinkAddData_12_1, version "
                       "libnvJitLink.so.12"),
                ElementsAre("libnvJitLink.so.12", "/a b/libcusparse.so.12", "__nvJitLinkAddData_12_1"));
    EXPECT_THAT(parsed("app: symbol lookup error: /l/libx.so: undefined symbol: ncclCommSplit"),
                ElementsAre("libnccl", "/l/libx.so", "ncclCommSplit"));
    EXPECT_THAT(parsed("OSError: /l/libcublas.so.11: symbol cublasLtGetStatusString, version libcublasLt.so.11 not "
                       "defined in file libcublasLt.so.11 with link time reference"),
                ElementsAre("libcublasLt.so.11", "/l/libcublas.so.11", "cublasLtGetStatusString"));
    EXPECT_THAT(parsed("app: /l/libcudart.so.12: version `libcudart.so.12' not found (required by /l/libx.so)"),
                ElementsAre("libcudart.so.12", "/l/libx.so", "libcudart.so.12"));
}

TEST(LoaderMessages, OtherLibrariesAreNotCudas) {
    for (const char* text :
         {"libcurl.so.4: cannot open shared object file: No such file or directory",
          "libnccl-net.so: cannot open shared object file: No such file or directory",
          "/cuda/x.so: undefined symbol: _ZN3c104cuda9SetDeviceEi", "/l/x.so: undefined symbol: curl_easy_init",
          "/l/libstdc++.so.6: version `GLIBCXX_3.4.30' not found (required by /l/libcudnn.so.9)"})
        EXPECT_THAT(parsed(text), ElementsAre()) << text;
}

std::string xid_in(const std::string& line) {
    const auto xid = parse_xid(line);
    return xid ? xid->bus + " " + std::to_string(xid->code) + " " + std::to_string(xid->pid) : "";
}

TEST(Xids, EachDriversFormIsRead) {
    EXPECT_EQ(xid_in("4,9,77,-;NVRM: Xid (PCI:0000:3B:00): 31, pid=412, name=python, Ch 8"), "0000:3b:00 31 412");
    EXPECT_EQ(xid_in("kernel: NVRM: Xid (PCI:0000:44:00): 79, pid='<unknown>', GPU has fallen"), "0000:44:00 79 0");
    EXPECT_EQ(xid_in("NVRM: Xid (0000:01:00): 8, Channel 00000001"), "0000:01:00 8 0");
    EXPECT_EQ(xid_in("NVRM: Xid (PCI:0000:01:00 GPU-I:05): 94, pid=7, Contained"), "0000:01:00 94 7");
    EXPECT_EQ(xid_in("NVRM: Xid (PCI:0000:01:00): "), "");
    EXPECT_EQ(xid_in("r8169 0000:02:00.0 eth0: XID 541 (rev): 3"), "");
}

TEST(Launchers, TheInnermostGivesTheRank) {
    Variables variables{
        {"SLURM_JOB_ID", "9"}, {"SLURM_STEP_ID", "1"}, {"SLURM_PROCID", "1"}, {"SLURM_STEP_NUM_TASKS", "2"}};
    EXPECT_EQ(placement_from(variables).cohort.value_or(Cohort{}).name, "slurm-9.1");
    variables.insert({{"OMPI_COMM_WORLD_RANK", "5"}, {"OMPI_COMM_WORLD_SIZE", "8"}, {"PMIX_NAMESPACE", "77"}});
    const Placement placement = placement_from(variables);
    EXPECT_EQ(std::tuple(placement.rank, placement.world_size, placement.job_id), std::tuple(5, 8, "9"));
    EXPECT_EQ(placement.cohort.value_or(Cohort{}).size, 8);
}

TEST(Launchers, NoValueCanLeadOutOfTheFolder) {
    const Variables variables{
        {"SLURM_JOB_ID", "../../x"}, {"SLURM_STEP_ID", "/"}, {"SLURM_PROCID", "0"}, {"SLURM_NTASKS", "2"}};
    EXPECT_EQ(placement_from(variables).cohort.value_or(Cohort{}).name, "slurm-.._.._x._");
    EXPECT_FALSE(placement_from({{"RANK", "-1"}, {"WORLD_SIZE", "99999999999"}}).rank);
}

}  // namespace
}  // namespace cudiag
