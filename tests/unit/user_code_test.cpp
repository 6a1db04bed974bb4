#include "sources/stack/user_code.hpp"

#include <gtest/gtest.h>

#include "sources/log/traceback.hpp"

namespace cudiag {
namespace {

const Frame in_torch{"forward", "/env/lib/python3.12/site-packages/torch/nn/modules/linear.py", 125};
const Frame in_script{"fit", "/project/train.py", 41};
const Frame in_string{"<module>", "<string>", 1};

std::string file_of(const std::optional<Frame>& frame) { return frame ? frame->file : ""; }

Site printed(const std::vector<Frame>& stack) {
    std::string text;
    for (const Frame& frame : stack)
        text.insert(
            0, "  File \"" + frame.file + "\", line " + std::to_string(frame.line) + ", in " + frame.function + "\n");
    text += "RuntimeError: CUDA error";
    return site_in(Passage(text, text.rfind("CUDA"), text.size(), text.size(), 0), std::nullopt);
}

TEST(UsersFrame, IsTheSameInARecordAndInATraceback) {
    const Frame compiled{"call", "/tmp/torchinductor_ann/ab/cab.py", 7};
    const Frame compiler{"_fn", "/env/lib/python3.12/site-packages/torch/_dynamo/eval_frame.py", 9};
    const Frame rewritten{"step", "/project/model.py", 3};
    const std::vector<std::pair<std::vector<Frame>, Frame>> cases{
        {{in_torch, in_script}, in_script},
        {{in_torch, in_string}, in_string},
        {{in_torch, {"__init__", "<string>", 4}, in_script}, in_script},
        {{compiled, compiler, rewritten, in_script}, in_script},
    };
    for (const auto& [stack, users] : cases) {
        EXPECT_EQ(file_of(find_user_frame({.python = stack}, "")), users.file);
        EXPECT_EQ(file_of(printed(stack).user), users.file);
    }
}

TEST(UsersFrame, IsNotTheStringThatStartsAWorker) {
    const Frame spawn{"spawn_main", "/usr/lib/python3.12/multiprocessing/spawn.py", 122};
    EXPECT_FALSE(users_python_frame({in_torch, spawn, in_string}));
}

}  // namespace
}  // namespace cudiag
