#include "report/masking/posting.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "report/render/render.hpp"

namespace cudiag {
namespace {

using testing::HasSubstr;

constexpr std::string_view one_sentence = "The kernel never ran.";

std::string posted(const ListedProcess& process, const std::string& text) {
    return for_posting({.processes = {process}, .notes = {text}}, 1, one_sentence).notes[0];
}

std::string markdown_of(const Finding& finding) { return render_markdown({.findings = {finding}}, one_sentence); }

Report crowded_report(const std::string& text) {
    const std::vector frames(300, Frame{.function = text, .file = text, .line = 1});
    const Finding finding{.cause = "illegal-address",
                          .summary = text,
                          .origin = {.site = {.python = frames, .native = frames}},
                          .evidence = std::vector(300, text),
                          .fixes = {"the last fix"}};
    const ListedProcess process{.pid = 1, .command = text, .launches = std::vector(20, ListedLaunch{.kernel = text})};
    return {.findings = std::vector(12, finding),
            .tables = std::vector(10, Table{.title = text, .rows = Rows(30, {text})}),
            .processes = std::vector(6, process),
            .notes = std::vector(30, text)};
}

}  // namespace

TEST(Posting, AnUnusualNameGoesWhereverItStands) {
    const ListedProcess process{.host = "tiger-07.hpc.example.edu", .identity = {"mgarcia", "/nfs/g/mg", "/gpfs/77"}};
    for (const auto& [text, shown] : std::initializer_list<std::pair<const char*, const char*>>{
             {"/nfs/g/mg/a.py:1 /gpfs/77/b -I/nfs/g/mg /gpfs/770", "~/a.py:1 ~/b -I~ /gpfs/770"},
             {"/scratch/mgarcia/run_mgarcia_2 /tmp/torchinductor_mgarcia",
              "/scratch/USER/run_USER_2 /tmp/torchinductor_USER"},
             {"tiger-07, tiger-07.hpc.example.edu and tiger-070", "host-1, host-1 and tiger-070"},
             {"through lion.hpc.example.edu", "through HOST"},
             {"#SBATCH --exclude=tiger-[07-09,12] x[1-2]", "#SBATCH --exclude=HOSTS x[1-2]"},
         }) {
        EXPECT_EQ(posted(process, text), shown);
    }
}

TEST(Posting, ANameThatIsAWordGoesOnlyWhereItIsAName) {
    for (const auto& [user, text, shown] : std::initializer_list<std::array<const char*, 3>>{
             {"train", "/scratch/train/train.py:4 in train, user=train",
              "/scratch/USER/train.py:4 in train, user=USER"},
             {"max", "x.max(max_len) by max@gpu", "x.max(max_len) by USER@host-1"},
             {"cuda", "/usr/local/cuda/lib /x/site-packages/torch/cuda/a.py",
              "/usr/local/cuda/lib /x/site-packages/torch/cuda/a.py"},
             {"kernel", "the kernel ran on gpu; pass --gpu 1 to x.gpu()",
              "the kernel ran on host-1; pass --gpu 1 to x.gpu()"},
         }) {
        EXPECT_EQ(posted({.host = "gpu", .identity = {user}}, text), shown);
    }
}

TEST(Posting, AShortNameThatIsNoWordGoesEverywhere) {
    EXPECT_EQ(posted({.identity = {"jdoe"}}, "TODO(jdoe) /data/jdoe_runs jdoes"), "TODO(USER) /data/USER_runs jdoes");
}

TEST(Posting, AKernelKeepsANameThatItSharesWithAUser) {
    EXPECT_EQ(posted({.identity = {"warp"}, .launches = {{.kernel = "warp_sum"}}}, "warp_sum in /data/warp"),
              "warp_sum in /data/USER");
}

TEST(Posting, ALogGivesItsOwnNamesAway) {
    for (const auto& [text, shown] : std::initializer_list<std::pair<const char*, const char*>>{
             {"/home/wei.li/a.py wrote /data/wei.li/b", "/home/USER/a.py wrote /data/USER/b"},
             {R"(C:\Users\Dana\a.py and /Users/bob/b)", R"(C:\Users\USER\a.py and /Users/USER/b)"},
             {"dgx17:412:498 [3] NCCL WARN on dgx17", "host-1:412:498 [3] NCCL WARN on host-1"},
             {"srun: error: c0412: task 3: Aborted", "srun: error: host-1: task 3: Aborted"},
             {"(env) pavel@box9:~/work$ python a.py", "(env) USER@host-1:~/work$ python a.py"},
             {"10.1.2.3<4711> 192.168.0.7 127.0.0.1:80 a.b@example.org",
              "ADDRESS<4711> ADDRESS 127.0.0.1:80 USER@HOST"},
             {"cuRAND 10.4.0.35, cuDNN 9.10.2.21, y = a@b.T", "cuRAND 10.4.0.35, cuDNN 9.10.2.21, y = a@b.T"},
         }) {
        EXPECT_EQ(posted({}, text), shown);
    }
}

TEST(Posting, AddressesOfEveryKindGo) {
    for (const char* address : {"10.0.0.5", "8.8.4.4", "18.0.7.1", "172.16.0.9", "2001:db8::7", "fe80::1",
                                "fd12:0:0:1::", "2607:f8b0:4005:80a:0:0:0:200e", "64:ff9b::a00:5"}) {
        for (const std::string form :
             {"no route to %.", "cuBLAS 12.4.5.8 on [%]:80", "eth0:%<0>", "('%', 80)", "a,%,b"}) {
            const auto with = [&](const char* value) { return std::string(form).replace(form.find('%'), 1, value); };
            EXPECT_EQ(posted({}, with(address)), with("ADDRESS"));
        }
    }
    for (const std::string mail : {"j.doe+x@lab.museum", "ana@tecnico.ulisboa.pt", "li@163.com", "o'neil@a.tech",
                                   "JO@CORP.INFO", "j\xc3\xb6rg@m\xc3\xbcller.de", "kim@hpc.example.edu"}) {
        EXPECT_EQ(posted({.host = "n1.hpc.example.edu"}, fmt::format("to <{0}>; send(to=\"{0}\")", mail)),
                  "to <USER@HOST>; send(to=\"USER@HOST\")");
    }
}

TEST(Posting, WhatOnlyLooksLikeAnAddressStays) {
    for (const char* text : {
             "cuBLAS 12.4.5.8, built against 12.1.3.1; TensorRT version: 10.0.1.6; cuDNN from 8.9.2.26 to 9.1.0.70",
             "nvidia-curand-cu12==10.3.5.147 libcufft.so.10.9.0.58 v1.2.3.4 /opt/tool-4.8.0.76/ 1.2.3.4.5 7.1.2.300",
             "at::native::add c10::cuda a::b cafe::feed ::dec x[::2] x[2048::2] ::1 0.0.0.0",
             "12:30:45 2026-03-01T14:15:02.123 0000:3b:00.0 00000000:B1:00.0 PCI:0000:2a:00",
             "y = q@k.transpose(-1, -2) + x@self.proj + a@b.mT + h@layer.weight + u@v.coef",
             "model@best.pt icon@2x.png cudaMalloc@libcudart.so.13 memcpy@GLIBC_2.14 pkg@1.2.3",
             "torch.nn.functional.pad scipy.io self.model.net threading.local model.v2.pt a.tar.gz np.random.rand",
             "[core.py:1208] https://pytorch.org/docs and https://docs.nvidia.com/cuda",
         }) {
        EXPECT_EQ(posted({}, text), text);
    }
    EXPECT_EQ(posted({.libraries = {{"/a.so", "10.3.5.147"}}}, "10.3.5.147 10.3.5.148"), "10.3.5.147 ADDRESS");
}

TEST(Posting, HostsInArgumentsGo) {
    const auto command = [](const std::string& text) {
        return for_posting({.processes = {{.command = text}}}, 1, one_sentence).processes[0].command;
    };
    for (const auto& [text, shown] : std::initializer_list<std::pair<const char*, const char*>>{
             {"a --db-host bigbox --server=vault.acme.io", "a --db-host host-1 --server=host-2"},
             {"a --nodes ada,bob7 -H cyd:4,dee:4", "a --nodes host-1,host-2 -H host-3:4,host-4:4"},
             {"a --log http://mlflow.acme.dev:5000/x mlflow", "a --log http://host-1:5000/x mlflow"},
             {"a store.lab.example.ac.uk db.internal gpu-7.uni-x.de", "a host-1 host-2 host-3"},
             {"a --store kestrel:6379 filer:/data redis.host=wren",
              "a --store host-2:6379 host-3:/data redis.host=host-1"},
             {"a --master_addr fd00::5", "a --master_addr ADDRESS"},
         }) {
        EXPECT_EQ(command(text), shown);
    }
    const std::string plain =
        "python -m my.models.net --nodes 2 --host 0.0.0.0 --hostfile hosts.txt --device cuda:0 "
        "--model org/Llama-3.1-8B --data train.tok.de --head linear model.net=big app.main:app";
    EXPECT_EQ(command(plain), plain);
}

TEST(Posting, AWindowsHomeGoesWhole) {
    for (const auto& [text, shown] : std::initializer_list<std::pair<const char*, const char*>>{
             {R"(File "C:\Users\Jane Doe\a.py" of Jane Doe)", R"(File "C:\Users\USER\a.py" of USER)"},
             {R"(c:\\users\\jan van der berg\\a.py)", R"(c:\\users\\USER\\a.py)"},
             {R"(in C:\Users\Mary O'Neil is no file)", R"(in C:\Users\USER is no file)"},
             {R"(/mnt/c/Users/Jane\ Doe/a D:/Users/Li%20Wei/b)", "/mnt/c/Users/USER/a D:/Users/USER/b"},
             {R"(C:\Users\bob or D:\data)", R"(C:\Users\USER or D:\data)"},
         }) {
        EXPECT_EQ(posted({}, text), shown);
    }
}

TEST(Posting, TheProcessOfAFindingComesFirst) {
    Report report{.findings = {{.origin = {.host = "n70", .pid = 70}}}};
    for (int rank = 0; rank < 100; ++rank)
        report.processes.push_back({.pid = rank, .host = "n" + std::to_string(rank), .rank = rank});
    const Report copy = for_posting(report, 2, one_sentence);
    EXPECT_EQ(copy.processes[0].rank, 70);
    EXPECT_THAT(copy.notes, testing::ElementsAre("2 of 100 processes are shown; report.json has all"));
}

TEST(Markdown, FitsAnIssueAndKeepsEachFix) {
    for (const std::string& text : {std::string(70, '`'), std::string(30, '\x01')}) {
        const std::string page = render_markdown(crowded_report(text), one_sentence);
        EXPECT_LE(page.size(), 65'536);
        EXPECT_THAT(page, HasSubstr("the last fix"));
        EXPECT_THAT(page, HasSubstr("10 of 12 findings are shown"));
    }
    EXPECT_LE(markdown_of({.summary = std::string(1 << 20, 'x')}).size(), 65'536);
}

TEST(Markdown, ATitleMentionsNobody) {
    EXPECT_THAT(markdown_of({.cause = "a-b", .summary = "`f_g` of @ann, #1 <b> a``b has no code (sm_75)"}),
                testing::StartsWith("# a-b: `f_g` of `@ann,` `#1` `<b>` ``` a``b ``` has no code (sm_75)\n"));
}

}  // namespace cudiag
