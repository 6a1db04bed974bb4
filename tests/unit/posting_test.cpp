#include "report/masking/posting.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "report/render/render.hpp"

namespace cudiag {
namespace {

using testing::HasSubstr;

constexpr std::string_view own_prose = "The kernel never ran.";

std::string posted(const ListedProcess& process, const std::string& text) {
    return for_posting({.processes = {process}, .notes = {text}}, 1, own_prose).notes[0];
}

std::string markdown_of(const Finding& finding) { return render_markdown({.findings = {finding}}, own_prose); }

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

TEST(Posting, TheProcessOfAFindingComesFirst) {
    Report report{.findings = {{.origin = {.host = "n70", .pid = 70}}}};
    for (int rank = 0; rank < 100; ++rank)
        report.processes.push_back({.pid = rank, .host = "n" + std::to_string(rank), .rank = rank});
    const Report copy = for_posting(report, 2, own_prose);
    EXPECT_EQ(copy.processes[0].rank, 70);
    EXPECT_THAT(copy.notes, testing::ElementsAre("2 of 100 processes are shown; report.json has all"));
}

TEST(Markdown, FitsAnIssueAndKeepsEachFix) {
    for (const std::string& text : {std::string(70, '`'), std::string(30, '\x01')}) {
        const std::string page = render_markdown(crowded_report(text), own_prose);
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
