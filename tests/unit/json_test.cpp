#include "report/json/json.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "report/json/parts.hpp"
#include "report/render/render.hpp"
#include "support/system/files.hpp"

namespace cudiag {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// Gives every member a value that is not its default, and that few others have.
template <typename Value>
void fill(Value& value, int& counter) {
    ++counter;
    if constexpr (IsText<Value>) {
        value = std::to_string(counter);
    } else if constexpr (std::is_enum_v<Value>) {
        value = static_cast<Value>(value == Value{1} ? 2 : 1);
    } else if constexpr (std::is_arithmetic_v<Value>) {
        value = static_cast<Value>(counter);
    } else if constexpr (IsOptional<Value>) {
        value = typename Value::value_type{};
    } else if constexpr (IsList<Value>) {
        value.resize(2);
    } else if constexpr (IsMap<Value>) {
        value["name"];
    }
    for_each_part({}, value, [&](std::string_view, auto& part) { fill(part, counter); });
}

// One line for each number and text.
template <typename Value>
void list_values(std::string_view key, const Value& value, std::string& lines) {
    lines.append("/").append(key);
    if constexpr (IsText<Value>) lines += "=" + value + "\n";
    if constexpr (std::is_scalar_v<Value>) lines += "=" + std::to_string(static_cast<std::int64_t>(value)) + "\n";
    for_each_part(key, value, [&](std::string_view name, const auto& part) { list_values(name, part, lines); });
}

std::string values_of(const Report& report) {
    std::string lines;
    list_values("", report, lines);
    return lines;
}

Report report_with(const std::string& members) { return report_from_json(R"({"schema": 1, )" + members + "}"); }

TEST(Json, AReportComesBackUnchanged) {
    Report report;
    int counter = 0;
    fill(report, counter);
    report.findings[0].facts = {{"value", std::int64_t{-100}},
                                {"never_ran", false},
                                {"binary", std::string("a.so")},
                                {"binary_archs", std::vector<std::string>{"sm_80"}}};
    report.findings.emplace_back();
    report.processes.emplace_back();
    ASSERT_THAT(values_of(report), HasSubstr("/enqueued_ms="));
    for (const Layout layout : {Layout::indented, Layout::compact})
        EXPECT_EQ(values_of(report_from_json(to_json(report, layout))), values_of(report));
}

TEST(Json, ANumberComesBackWhateverItsSignAndSize) {
    const Communicator communicator{.size = 2, .rank = -7, .device = INT32_MAX, .latest = {{.elements = INT64_MAX}}};
    const Report report{.findings = {{.origin = {.site = {.user = Frame{.file = "a.py", .line = INT32_MAX}}}}},
                        .processes = {{.rank = -1,
                                       .exit_status = INT32_MIN,
                                       .launches = {{.number = UINT64_MAX}},
                                       .job = {.communicators = {communicator}}}}};
    EXPECT_EQ(to_json(report_from_json(to_json(report))), to_json(report));
}

TEST(Json, WhatIsNotKnownIsLeftOut) {
    EXPECT_EQ(
        to_json(Report{.findings = {{.cause = "a", .summary = "b"}}, .processes = {{.pid = 7}}}, Layout::compact),
        R"({"schema":1,"findings":[{"cause":"a","confidence":"possible","summary":"b","origin":{"exact":false},)"
        R"("facts":{},"evidence":[],"fixes":[],"consequences":[]}],"action":"none","processes":[{"pid":7,"mode":"sync"}]})"
        "\n");
}

TEST(Json, ALibraryMayBeItsPathAlone) {
    const Report report = report_with(R"("findings": [], "processes": [{"libraries": ["/a.so", {"path": "/b.so"}]}])");
    EXPECT_THAT(report.processes.at(0).libraries, ElementsAre(testing::Field(&ListedLibrary::path, "/a.so"),
                                                              testing::Field(&ListedLibrary::path, "/b.so")));
}

TEST(Json, DamageToWhatFailedIsRefused) {
    for (const char* members :
         {R"("findings": [3])", R"("findings": [{"cause": 3}])", R"("findings": [{"origin": []}])",
          R"("findings": [{"evidence": ["a", null]}])", R"("findings": [], "processes": {})"}) {
        EXPECT_THROW(report_with(members), UserError) << members;
    }
}

TEST(Json, OtherDamageIsPassedOver) {
    const Report report = report_with(R"(
        "findings": [{"summary": "kept", "suspects": 3, "python_stack": [1], "facts": {"a": {}, "b": 2}}],
        "tables": [{"rows": [3, ["cell"]], "columns": "x"}],
        "processes": [{"rank": 0.5, "gpus": "x", "variables": [1], "job": {"world_size": 99999999999}}])");
    EXPECT_THAT(report.findings.at(0).facts, ElementsAre(testing::Key("b")));
    EXPECT_EQ(report.processes.at(0).rank, std::nullopt);
    EXPECT_EQ(report.processes.at(0).job.world_size, 0);
    EXPECT_EQ(render_text(report), "cudiag: error[]: kept (possible)\n\n  cell\n");
}

TEST(Json, WhatATerminalMightObeyIsEscaped) {
    EXPECT_THAT(to_json(Report{.verdict = "\x1b \x7f \xc2\x9b \xe2\x80\x8f \xff \xc3\xa9"}),
                HasSubstr("\"\\u001b \\u007f \\u009b \\u200f \xef\xbf\xbd \xc3\xa9\""));
}

}  // namespace
}  // namespace cudiag
