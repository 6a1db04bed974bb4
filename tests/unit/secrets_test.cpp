#include "support/secrets/secrets.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "report/masking/secrets.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

// Tokens are put together here, so that no scanner takes this file for a leak.
std::string random_word(std::string_view alphabet, std::size_t size, std::mt19937& random) {
    std::string word;
    while (word.size() < size) word += alphabet[random() % alphabet.size()];
    return word;
}

constexpr std::string_view base62 = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";

std::string with(std::string text, const std::string& value) { return text.replace(text.find('%'), 1, value); }

}  // namespace

TEST(Secrets, AValueIsKnownByItsName) {
    for (const char* form : {"HF_TOKEN=% python train.py",
                             "train.py --hf-token % --epochs 3",
                             "train.py --api_key=% --lr 1",
                             "train.py +wandb.apiKey=%",
                             "login(token='%')",
                             "model = load(name, use_auth_token=\"%\").cuda()",
                             R"(os.environ["WANDB_API_KEY"] = "%")",
                             "os.environ.setdefault('HF_TOKEN', '%')",
                             R"(setenv("DB_PASSWORD", "%", 1);)",
                             "#define API_KEY \"%\"",
                             "const char password[] = \"%\"; scale<<<1, 4>>>(x);",
                             "api_key: str = \"%\"",
                             R"({"access_token": "%", "expires": 3600})",
                             R"({\"secret\": \"%\"})",
                             "aws_secret_access_key = %",
                             "password: %",
                             "PGPASSWORD=% psql",
                             "Authorization: Bearer %",
                             "curl -H 'Authorization: Basic %' url",
                             "X-Api-Key: %",
                             "GET https://host/data?X-Amz-Signature=%&part=2",
                             "Server=db;Pwd=%;Port=5",
                             "git clone https://%@example.org/a.git",
                             "wandb login %",
                             "run(x)  # password %",
                             "run(x)  # my token is %",
                             "token = \"%"}) {
        EXPECT_EQ(masked(with(form, "correct7horse9staple")), with(form, "***"));
    }
    EXPECT_EQ(masked("connect(password=\"two words\", port=1)"), "connect(password=\"***\", port=1)");
    EXPECT_EQ(masked("--password hunter --token=abcdefgh"), "--password *** --token=***");
    EXPECT_EQ(masked("--service-key abcdef123456 --sort-key val_loss"), "--service-key *** --sort-key val_loss");
    EXPECT_EQ(masked("postgres://ann:p@ss@db/x"), "postgres://***@db/x");
    EXPECT_EQ(masked("curl -u ann:hunter2 url"), "curl -u ann:*** url");
    EXPECT_EQ(masked("\xff password=\xfe\xfdx \xff"), "\xff password=*** \xff");
}

TEST(Secrets, AValueIsFoundInCallsTuplesAndWrappers) {
    for (const char* form :
         {R"(get(url, auth=(user, "%"), name="kept"))", R"(auth = ['***', '%'])",
          R"({"auth": ["***", "%"], "mode": "kept"})", R"({\"auth\": [\"***\", \"%\"]})",
          R"(Client(api_key=SecretStr("%"), model="kept"))", R"(api_key: SecretStr = pydantic.SecretStr('%'))",
          R"(password: str | None = Field(default="%"))", R"(session.mount(HTTPBasicAuth(user, "%"), "kept"))",
          R"(connect(credentials={"user": name, "phrase": b"%"}))", R"(password = os.environ.get("DB_PASSWORD", "%"))",
          R"(api_key = os.environ["KEY"] or "%"; run("kept"))", R"(password = "***" + "%")", R"(smtp.login(name, "%"))",
          R"(client.set_token("%"))", R"(std::string password{"%"}; puts("kept");)",
          R"(parser.add_argument("--api-key", type=str, default="%", help="kept"))",
          R"(key = AzureKeyCredential("%)"}) {
        const std::string text = form;
        const bool has_two = contains(text, "***");
        const std::string given = has_two ? std::string(text).replace(text.find("***"), 3, "ann") : text;
        EXPECT_EQ(masked(with(given, "pw")), with(text, "***"));
    }
}

TEST(Secrets, EveryValueOfAnOptionGoes) {
    const auto both_ways = [](const std::string& command, const std::string& shown) {
        EXPECT_EQ(masked(command), shown);
        EXPECT_EQ(join(SecretMask().masked_words(split(command, ' ')), " "), shown);
    };
    both_ways("serve --api-key one two three --port 80", "serve --api-key *** *** *** --port 80");
    both_ways("get --auth ann pw -v", "get --auth *** *** -v");
    both_ways("go --hf-tokens one two train.py big", "go --hf-tokens *** *** train.py big");
    both_ways("go --password one lr=3", "go --password *** lr=3");
    both_ways("go --api-key *** two", "go --api-key *** ***");
    EXPECT_EQ(masked(R"(["--api-key", "one", "two", "--port", "80"])"),
              R"(["--api-key", "***", "***", "--port", "80"])");
}

TEST(Secrets, AUrlsPasswordMayHoldAnything) {
    for (const char* password : {"a/b", "a#b?c", "a@b/c", "12/ab", "it's", "a:b", "two words", "/+=="})
        EXPECT_EQ(masked(with("use('redis://ann:%@db/0', 'a@b')", password)), "use('redis://***@db/0', 'a@b')");
    EXPECT_EQ(masked("https://ann@a.org:p/w@git.a.org/b"), "https://***@git.a.org/b");
    EXPECT_EQ(masked("--db ann:p/w@db:5432"), "--db ann:***@db:5432");
}

TEST(Secrets, ATokenIsKnownByItsShape) {
    std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a test repeats
    for (const char* prefix :
         {"hf_", "ghp_", "github_pat_", "glpat-", "sk-", "sk-ant-api03-", "xoxb-", "nvapi-", "AIza"}) {
        const std::string token = prefix + random_word(base62, 30, random);
        EXPECT_EQ(masked(with(with("use('%') in /a/%/b", token), token)), "use('***') in /a/***/b");
    }
    EXPECT_EQ(masked("AKIA" + random_word("ABCDEFGH234567", 16, random)), "***");
    EXPECT_EQ(masked("eyJ" + random_word(base62, 20, random) + ".abc.d-f x"), "*** x");
    EXPECT_EQ(masked("init(\"" + random_word("0123456789abcdef", 40, random) + "\")"), "init(\"***\")");
    EXPECT_THAT(masked(std::string("-----BEGIN RSA ") + "PRIVATE KEY-----\nabc\ndef\n-----END"),
                testing::Not(testing::HasSubstr("def")));
}

TEST(Secrets, NearlyEveryRandomWordIsKnownWithoutNameOrPrefix) {
    std::mt19937 random(2);  // NOLINT(bugprone-random-generator-seed): a test repeats
    int found = 0;
    for (int tried = 0; tried < 1000; ++tried) found += masked(random_word(base62, 32, random)) == "***" ? 1 : 0;
    EXPECT_GE(found, 980);
}

TEST(Secrets, WhatAMaintainerNeedsStays) {
    for (const char* text : {
             "_ZN2at6native29vectorized_elementwise_kernelILi4ENS0_11FillFunctorIfEESt5arrayIPcLm1EEEEviT0_T1_",
             "sm90_xmma_gemm_bf16bf16_bf16f32_f32_tn_n_tilesize128x128x64_warpgroupsize1x1x1",
             "ncclDevKernel_AllReduce_Sum_f32_RING_LL cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags",
             "CUBLAS_STATUS_ALLOC_FAILED in cudnnGetConvolutionForwardAlgorithm_v7, Conv2dFpropImplicitGemmF16F32Sm80",
             "ncclRedOpCreatePreMulSum cuD3D11GetDirect3DDevice",
             "/hub/snapshots/0123456789abcdef0123456789abcdef01234567/modeling.py:41",
             "/cache/Zk3Qw9Xr2Tb7Lm4Np8Vc1Hd6Js5Gf0Ya/kernel.cubin",
             "--revision 0123456789abcdef0123456789abcdef01234567",
             "CUDA_VISIBLE_DEVICES=GPU-8932f937-d72c-4106-c12f-20bd9faed9f6,MIG-c6d4f1ef-42e4-5de3-91c7-45d71c87eb3f",
             "torch 2.11.0+cu130, libcublas.so.13.1.0.3",
             "tokenizer=meta-llama/Llama-2-7b-hf max_tokens=5 --max-new-tokens 100000 --tokenizer gpt2-large",
             "generate(ids, pad_token_id=50256, eos_token=\"<|endoftext|>\", use_auth_token=True)",
             "token = torch.argmax(logits[:, -1])",
             "token = next_token; out = embed(token=token, key=key_states)",
             "load(name, token=os.environ[\"HF_TOKEN\"], password=args.password)",
             "attention(query, key, value, key_padding_mask=mask); sorted(rows, key=lambda row: row[0])",
             R"(batch["token"], batch["labels"])",
             R"(token = tokenizer("a longer text"); key = cache.get("layer"); add_token("[SPECIAL]"))",
             R"(password = getpass("Password: "); api_key = open("key.txt").read().strip("x"))",
             R"(secret = vault.get_secret("name"); api_key = os.getenv("OPENAI_API_KEY"))",
             R"(parser.add_argument("--api-key", type=str))",
             "image:24.01@sha256:0123abcd https://hub.a.org:443/pkg@1.2",
             "hf_hub_download(hf_checkpoint_directory) with sk-learn-compatible-model, task-0123456789abcdef",
             "--token-file /run/a --token $HF_TOKEN --use-auth-token --fp16",
             "tokens/secret.py:41 in forward; the backward pass: failed; PWD=/data/dir",
             "https://download.pytorch.org/whl/cu126 and https://host:8080/a@b",
             "TOKENIZERS_PARALLELISM=false NCCL_IB_PKEY=32769 CUBLAS_WORKSPACE_CONFIG=:4096:8",
         }) {
        EXPECT_EQ(masked(text), text);
    }
}

TEST(Secrets, AnArgumentIsMaskedWhole) {
    EXPECT_EQ(join(SecretMask().masked_words(
                       {"a.py", "--password", "two words", "secret=it's \"x\"", "--token", "--fast", "b"}),
                   "|"),
              "a.py|--password|***|secret=***|--token|--fast|b");
}

TEST(Secrets, OneThatIsKnownOnceIsMaskedEverywhere) {
    setenv("CUDIAG_TEST_SECRET", "open sesame", 1);
    Report report{
        .processes = {{.arguments = {"--password", "pear77tart"},
                       .variables = {{"NCCL_PLUGIN_PASSWORD", "tulip 4 garden"}, {"NCCL_DEBUG", "INFO"}}}},
        .notes = {"said tulip 4 garden", "said open sesame", "plum42cake", "said pear77tart", "f(token='plum42cake')"}};
    mask_secrets(report);
    unsetenv("CUDIAG_TEST_SECRET");
    EXPECT_THAT(report.processes.front().variables, testing::ElementsAre(testing::Pair("NCCL_DEBUG", "INFO"),
                                                                         testing::Pair("NCCL_PLUGIN_PASSWORD", "***")));
    EXPECT_THAT(report.notes, testing::ElementsAre("said ***", "said ***", "***", "said ***", "f(token='***')"));
}

TEST(Secrets, NamesOfCodeAndOfHostsStay) {
    const std::string name = "plum42cake";
    Report report{.findings = {{.origin = {.kernel = name, .host = name}, .evidence = {"--token " + name}}}};
    mask_secrets(report);
    EXPECT_EQ(report.findings[0].evidence[0], "--token ***");
    EXPECT_EQ(report.findings[0].origin.kernel, name);
    EXPECT_EQ(report.findings[0].origin.host, name);
}

}  // namespace cudiag
