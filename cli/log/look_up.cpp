#include "cli/log/look_up.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "analyzers/hardware.hpp"
#include "analyzers/log/analyze.hpp"
#include "analyzers/log/codes.hpp"
#include "analyzers/log/meanings.hpp"
#include "analyzers/log/wording.hpp"
#include "analyzers/statuses.hpp"
#include "analyzers/text.hpp"

namespace cudiag {
namespace {

std::string lowered(std::string text) {
    std::ranges::transform(text, text.begin(), [](unsigned char letter) { return std::tolower(letter); });
    return text;
}

class Page {
public:
    void start_table(const std::string& title) {
        tables_.push_back({{"title", title}, {"rows", Json::array()}, {"first", true}});
    }

    void add_row(const std::string& label, const std::string& text) {
        if (!text.empty()) tables_.back()["rows"].push_back(Json::array({label, text}));
    }

    void add_finding(Finding finding) {
        const auto is_same = [&](const Finding& known) { return known.cause == finding.cause; };
        if (std::ranges::none_of(findings_, is_same)) findings_.push_back(std::move(finding));
    }

    void add_status(const Status& status, const std::string& remark);

    std::optional<Json> finish() const {
        if (tables_.empty()) return std::nullopt;
        Json report = make_report({}, findings_);
        report.erase("processes");
        report["tables"] = tables_;
        if (findings_.empty()) report["verdict"] = log_sentence("code_no_cause");
        return report;
    }

private:
    Json tables_ = Json::array();
    std::vector<Finding> findings_;
};

void Page::add_status(const Status& status, const std::string& remark) {
    start_table(fmt::format("{} ({}){}", status.name, status.code, remark.empty() ? "" : ": " + remark));
    const StatusHelp* help = help_for(status);
    add_row("CUDA says", status.message);
    if (const auto driver = known_status(Library::driver, status.code); driver && status.library == Library::runtime)
        add_row("in the driver", driver->name);
    if (help != nullptr) {
        add_row("meaning", help->meaning);
        add_row("afterwards", help->outlook);
        add_row("next step", help->next_step);
    }

    Meaning meaning = meaning_of(status);
    if (meaning.role == Role::ignored) return;
    meaning.says.clear();  // it speaks of a log
    meaning.confidence = findings_.empty() ? std::max(meaning.confidence, Confidence::likely) : Confidence::possible;
    if (meaning.causes.size() > 1) meaning.decide = log_sentence("code_decide");
    for (Finding& finding : candidates_of(meaning, {{"status", status.name}})) {
        finding.facts = {{"status", status.name}, {"code", status.code}};
        add_finding(std::move(finding));
    }
}

void add_number(Page& page, int code) {
    const std::optional<Status> old = old_status(code);
    std::optional<Status> today = known_status(Library::runtime, code);
    if (!today) today = known_status(Library::driver, code);
    const bool old_is_likelier = old && runtime_status(code)->code == old->code;
    if (old_is_likelier) page.add_status(*old, log_sentence("code_old", {{"code", std::to_string(code)}}));
    if (today) page.add_status(*today, old ? log_sentence("code_today") : "");
    if (old && !old_is_likelier) page.add_status(*old, log_sentence("code_old", {{"code", std::to_string(code)}}));

    constexpr std::array<std::pair<Library, const char*>, 3> libraries{
        {{Library::cublas, "cuBLAS"}, {Library::cudnn, "cuDNN"}, {Library::nccl, "NCCL"}}};
    std::vector<std::pair<std::string, std::string>> elsewhere;
    for (const auto& [library, name] : libraries) {
        const std::optional<Status> status = known_status(library, code);
        if (status && !today && !old) page.add_status(*status, "");
        if (status && (today || old)) elsewhere.emplace_back(name, status->name);
    }
    if (catalogue().xids.contains(code)) elsewhere.emplace_back("as an Xid", catalogue().xids.at(code).meaning);
    if (!elsewhere.empty()) page.start_table(log_sentence("code_elsewhere", {{"code", std::to_string(code)}}));
    for (const auto& [name, text] : elsewhere) page.add_row(name, text);
}

void add_xid(Page& page, int code) {
    const auto kind = catalogue().xids.find(code);
    if (kind == catalogue().xids.end()) return;
    page.start_table(fmt::format("Xid {}", code));
    page.add_row("meaning", kind->second.meaning);
    const XidNeed need = need_after_xid(code, "");
    if (need == XidNeed::nothing) return;
    Finding finding = plain_finding("hardware-fault", Confidence::likely, {{"status", kind->second.meaning}});
    finding.fixes = {fix_after_xid(need)};
    page.add_finding(finding);
}

void add_cause(Page& page, const std::string& id, const Cause& cause) {
    constexpr std::size_t most_shown = 6;
    std::vector<std::string> signs = cause.statuses;
    for (const AssertionRule& rule : catalogue().assertions) {
        if (rule.cause == id) signs.push_back("Assertion `..." + rule.conditions.front() + "...` failed");
    }
    for (const MessageRule& rule : log_rules().messages) {
        const Meaning& meaning = rule.meaning;
        if (meaning.role != Role::error || meaning.causes.empty() || meaning.causes.front() != id) continue;
        if (!rule.phrases.empty()) signs.push_back("\"" + rule.phrases.front() + "\"");
    }
    page.start_table(id);
    page.add_row("meaning", cause.meaning);
    for (std::size_t index = 0; index < std::min(signs.size(), most_shown); ++index)
        page.add_row(index == 0 ? "shows as" : "", signs[index]);
    page.add_finding(plain_finding(id, Confidence::certain));
}

}  // namespace

std::optional<Json> look_up(const std::string& word) {
    const std::string key = lowered(word);
    Page page;
    if (const std::optional<int> code = parse_code(key)) add_number(page, *code);
    if (key.starts_with("xid")) add_xid(page, parse_code(trim(std::string_view(key).substr(3))).value_or(0));
    if (const auto cause = catalogue().causes.find(key); cause != catalogue().causes.end())
        add_cause(page, cause->first, cause->second);
    // cuDNN 9 has renumbered its statuses, and comes last in the table.
    const auto named = std::find_if(all_statuses().rbegin(), all_statuses().rend(),
                                    [&](const Status& status) { return lowered(status.name) == key; });
    if (named != all_statuses().rend()) page.add_status(status_of(named->library, named->code), "");
    return page.finish();
}

}  // namespace cudiag
