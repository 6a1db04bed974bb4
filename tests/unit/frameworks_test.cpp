#include <gmock/gmock.h>

#include "analyzers/diagnosis/diagnose.hpp"
#include "names/sanitizer.hpp"
#include "names/statuses.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using Calls = std::vector<std::string>;

// Each call is FILE:FUNCTION within site-packages, innermost first.
Site site_of(const Calls& calls, const std::string& module = "", const std::string& line = "") {
    Site site{.user = Frame{.function = "main", .file = "train.py", .line = 1}, .layer = {.path = module}};
    for (const std::string& call : calls) {
        const Calls parts = split(call, ':');
        site.python.push_back({.function = parts.at(1), .file = "/env/site-packages/" + parts[0], .line = 1});
    }
    if (!line.empty()) site.library = Frame{.file = site.python.back().file, .line = 1, .source = line};
    site.python.push_back(*site.user);
    return site;
}

Evidence after_fault(int code, const std::string& kernel, const Site& site) {
    return {.process = {.pid = 1, .pytorch_version = "2.11.0"},
            .fault = Fault{.status = status_of(Library::runtime, code),
                           .suspects = {{.number = 9, .kernel = {kernel, kernel}, .site = site}}}};
}

Evidence bad_value(const std::string& kernel, std::int64_t value, std::int64_t limit, const Site& site) {
    Evidence evidence = after_fault(status::device_assert, kernel, site);
    evidence.fault->suspects[0].index_limit = limit;
    evidence.fault->suspects[0].scan = {.count = 8,
                                        .examined = 8,
                                        .bad_count = 3,
                                        .first_value = value,
                                        .smallest = std::min<std::int64_t>(value, 1),
                                        .largest = std::max(value, limit - 1),
                                        .limit = limit,
                                        .ignored = -100};
    return evidence;
}

std::string fixes_of(const Evidence& evidence) { return join(diagnose(evidence).findings.at(0).fixes, "\n"); }

std::string for_label(std::int64_t value, const Site& site, const Site& layer_before = {}) {
    Evidence evidence = bad_value("nll_loss_forward", value, 3, site);
    evidence.recent_launches = {{.number = 7, .site = layer_before}};
    return fixes_of(evidence);
}

std::string for_id(std::int64_t value, const Site& site) {
    return fixes_of(bad_value("indexSelectLargeIndex", value, 1000, site));
}

std::string for_memory(const Calls& calls) {
    constexpr std::uint64_t gib = 1 << 30;
    return fixes_of({.process = {.pid = 1, .ending = record::Ending::exited, .ending_code = 1},
                     .failures = {{.function = "cudaMalloc",
                                   .status = status_of(Library::runtime, status::out_of_memory),
                                   .site = site_of(calls),
                                   .arguments = {0, gib},
                                   .total_bytes = 2 * gib}}});
}

constexpr const char* linear = "torch/nn/modules/linear.py:forward";
constexpr const char* bert = "transformers/models/bert/modeling_bert.py:forward";

TEST(Frameworks, ALabelIsMendedWhereTheModelWasMade) {
    const Site in_bert = site_of({bert}, "", "loss_fct(logits.view(-1, self.num_labels), labels.view(-1))");
    EXPECT_THAT(for_label(7, in_bert),
                AllOf(HasSubstr("num_labels=... for all your classes (at least 8)"), Not(HasSubstr("last layer"))));
    EXPECT_THAT(for_label(-1, in_bert), AllOf(HasSubstr("put -100 in its place"), Not(HasSubstr("ignore_index"))));
    EXPECT_THAT(for_label(255, in_bert), Not(HasSubstr("256")));
    EXPECT_THAT(for_label(3, site_of({"transformers/loss/loss_utils.py:ForCausalLMLoss"})),
                AllOf(HasSubstr("resize_token_embeddings"), Not(HasSubstr("subtract"))));
}

TEST(Frameworks, TheUsersOwnLossTakesTheWordsOfTheLayerBeforeIt) {
    EXPECT_THAT(for_label(7, site_of({}), site_of({linear, "timm/models/resnet.py:forward_head"})),
                HasSubstr("num_classes=... for all your classes (at least 8) to timm.create_model"));
    EXPECT_THAT(for_label(7, site_of({}), site_of({linear, bert}, "classifier")), HasSubstr("num_labels"));
    EXPECT_THAT(for_label(-1, site_of({}), site_of({linear, bert}, "classifier")), HasSubstr("ignore_index=-1"));
    // A head of the user's own, on a library's backbone.
    EXPECT_THAT(for_label(7, site_of({}), site_of({linear}, "classifier")), HasSubstr("give the last layer"));
}

TEST(Frameworks, EachTableHasItsOwnFix) {
    EXPECT_THAT(for_id(1000, site_of({bert}, "embeddings.word_embeddings")),
                AllOf(HasSubstr("resize_token_embeddings"), Not(HasSubstr("subtract"))));
    EXPECT_THAT(for_id(-100, site_of({bert}, "shared")), HasSubstr("tokenizer.pad_token_id"));
    EXPECT_THAT(for_id(1000, site_of({bert}, "", "self.token_type_embeddings(token_type_ids)")),
                AllOf(HasSubstr("return_token_type_ids=False"), Not(HasSubstr("resize"))));
    EXPECT_THAT(for_id(1000, site_of({bert, "transformers/generation/utils.py:generate"}, "transformer.wpe")),
                AllOf(HasSubstr("max_new_tokens"), Not(HasSubstr("resize"))));
    EXPECT_THAT(for_id(1000, site_of({bert, "peft/peft_model.py:forward"}, "model.embed_tokens")),
                HasSubstr("before get_peft_model"));
    EXPECT_THAT(for_id(1000, site_of({}, "user")), AllOf(HasSubstr("subtract 1"), Not(HasSubstr("token"))));
    EXPECT_THAT(for_id(1000, site_of({}, "tok_emb")), AllOf(Not(HasSubstr("subtract")), Not(HasSubstr("resize"))));
}

TEST(Frameworks, MemoryIsSavedByTheSettingThatGovernsTheFailingStep) {
    const std::string trainer = "transformers/trainer.py:", worker = "vllm/v1/worker/gpu_worker.py:";
    for (const auto& [calls, fix] : std::vector<std::pair<Calls, std::string>>{
             {{bert, trainer + "training_step"}, "per_device_train_batch_size"},
             {{bert, trainer + "prediction_step", trainer + "evaluation_loop"}, "per_device_eval_batch_size"},
             {{"transformers/trainer_pt_utils.py:nested_concat", trainer + "evaluation_loop"}, "argmax"},
             {{"torch/optim/adam.py:step", trainer + "_run_epoch"}, "adafactor"},
             {{"transformers/modeling_utils.py:from_pretrained"}, "dtype=torch.bfloat16"},
             {{bert, "pytorch_lightning/loops/optimization/automatic.py:closure"}, "accumulate_grad_batches"},
             {{"lightning/pytorch/loops/evaluation_loop.py:run"}, "validate"},
             {{"accelerate/accelerator.py:backward"}, "accelerator.accumulate"},
             {{linear, "timm/models/resnet.py:forward"}, "set_grad_checkpointing"},
             {{bert, "peft/peft_model.py:forward"}, "before get_peft_model"},
             {{worker + "load_model"}, "--tensor-parallel-size"},
             {{worker + "determine_available_memory"}, "--max-num-batched-tokens"},
             {{worker + "execute_model"}, "--gpu-memory-utilization"},
             {{linear, "sentence_transformers/models/Dense.py:forward", "accelerate/hooks.py:new_forward"},
              "make room"},
         }) {
        EXPECT_THAT(for_memory(calls), HasSubstr(fix));
    }
}

TEST(Frameworks, TheSanitizerRunsWithoutTheAllocatorThatWouldBlindIt) {
    Evidence evidence = after_fault(status::illegal_address, "scale", site_of({}));
    EXPECT_THAT(fixes_of(evidence),
                HasSubstr("`PYTORCH_NO_CUDA_MEMORY_CACHING=1 compute-sanitizer --kernel-name kns=scale`"));
    evidence.process.pytorch_version.clear();
    EXPECT_THAT(fixes_of(evidence), HasSubstr("`compute-sanitizer --kernel-name kns=scale`"));
}

TEST(Frameworks, TheSanitizerIsGivenWhatSetsAKernelApart) {
    const auto filter = [](const std::string& symbol) { return sanitizer_filter({symbol, symbol}); };
    EXPECT_EQ(
        filter("_ZN2at6native29vectorized_elementwise_kernelILi4ENS0_11FillFunctorIfEESt5arrayIPcLm1EEEEviT0_T1_"),
        "kns=FillFunctor");
    EXPECT_EQ(filter("_ZN3net8convolveIfEEvPT_"), "kns=convolve");
    EXPECT_EQ(filter("_Z13reduce_kernelILi4EEvv"), "kne=_Z13reduce_kernelILi4EEvv");
    EXPECT_EQ(filter("triton_poi_fused_add_0"), "kns=triton_poi_fused_add_0");
}

TEST(Frameworks, ASegmentsEndIsNotATensors) {
    Evidence evidence = after_fault(status::illegal_address, "scale", site_of({}));
    Allocation& allocation = evidence.fault->suspects[0]
                                 .pointers.emplace_back(PointerArgument{.name = "argument 1", .address = 4096})
                                 .allocation.emplace(Allocation{.address = 4096, .size = 512});
    const auto said = [&] { return join(diagnose(evidence).findings.at(0).evidence); };
    EXPECT_THAT(said(), HasSubstr("512 bytes ahead of it"));
    allocation.is_segment = true;
    EXPECT_THAT(said(), Not(HasSubstr("argument 1")));
}

}  // namespace
}  // namespace cudiag
