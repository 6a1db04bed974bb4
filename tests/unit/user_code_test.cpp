#include "sources/stack/user_code.hpp"

#include <gtest/gtest.h>

#include "sources/log/traceback.hpp"

namespace cudiag {
namespace {

const Frame in_torch{"forward", "/env/lib/python3.12/site-packages/torch/nn/modules/linear.py", 125};
const Frame in_script{"fit", "/project/train.py", 41};
const Frame in_string{"<module>", "<string>", 1};

std::string file_of(const std::optional<Frame>& frame) { return frame ? frame->file : ""; }

Site site_in_log(const std::vector<Frame>& stack) {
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
        EXPECT_EQ(file_of(site_in_log(stack).user), users.file);
    }
}

TEST(UsersFrame, IsNotTheStringThatStartsAWorker) {
    const Frame spawn{"spawn_main", "/usr/lib/python3.12/multiprocessing/spawn.py", 122};
    EXPECT_FALSE(users_python_frame({in_torch, spawn, in_string}));
}

Frame installed(const std::string& file) { return {"run", "/project/.venv/lib/python3.12/site-packages/" + file, 7}; }

TEST(UsersFrame, IsInThePackageThatWasStartedIfAllIsInstalled) {
    const Frame model = installed("transformers/modeling_bert.py"), own = installed("acme/model.py");
    const std::vector<Frame> inner{in_torch, model, own, installed("lightning/fit.py"), installed("acme/cli.py")};
    const std::vector<std::vector<Frame>> starts{
        {installed("click/core.py"), {"<module>", "/project/.venv/bin/acme-train", 8}},
        {{"_run_module_as_main", "<frozen runpy>", 198}},
    };
    for (const std::vector<Frame>& start : starts) {
        std::vector<Frame> stack = inner;
        stack.insert(stack.end(), start.begin(), start.end());
        EXPECT_EQ(file_of(find_user_frame({.python = stack}, "")), own.file);
        EXPECT_EQ(file_of(site_in_log(stack).user), own.file);
        EXPECT_EQ(file_of(site_in_log(stack).library), model.file);
    }
}

TEST(UsersFrame, IsWhatTheUserSays) {
    const Frame own = installed("acme/model.py"), vendored{"forward", "/project/third_party/timm/vit.py", 3};
    const std::vector<std::tuple<std::string, Frame>> cases{
        {"", vendored},
        {"/project", vendored},  // but not the environment that lies in it
        {"acm, acme.data", vendored},
        {"-timm", in_script},
        {"-/project/third_party", in_script},
        {"-/project,/project/train.py", in_script},
        {"other, acme", own},
        {"acme.model", own},
        {"acme,-acme.model,-third_party/timm", in_script},
    };
    for (const auto& [list, users] : cases)
        EXPECT_EQ(file_of(users_python_frame({in_torch, own, vendored, in_script}, OwnCode(list))), users.file) << list;
}

TEST(LibrarysFrame, IsNeitherAWrapperNorTheCallerOfBackward) {
    const Frame model = installed("timm/vit.py"), backward{"backward", installed("torch/autograd/__init__.py").file};
    const auto library_in = [](const std::vector<Frame>& stack) {
        return file_of(find_library_frame({.python = stack, .user = in_script}));
    };
    EXPECT_EQ(library_in({in_torch, installed("accelerate/hooks.py"), model, in_script}), model.file);
    EXPECT_EQ(library_in({in_torch, in_script, model}), "");
    EXPECT_EQ(library_in({backward, installed("transformers/trainer.py"), in_script}), "");
}

}  // namespace
}  // namespace cudiag
