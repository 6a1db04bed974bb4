#include "analyzers/log/look_up.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "analyzers/common/catalogue.hpp"
#include "analyzers/common/draft.hpp"
#include "analyzers/hardware/hardware.hpp"
#include "analyzers/log/analyze.hpp"
#include "analyzers/log/rules.hpp"
#include "names/statuses.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

void start_table(Report& page, const std::string& title) {
    page.tables.push_back({.title = title, .comes_first = true});
}

void add_row(Report& page, const std::string& label, const std::string& text) {
    if (!text.empty()) page.tables.back().rows.push_back({label, text});
}

void add_finding(Report& page, const Finding& finding) {
    if (std::ranges::count(page.findings, finding.cause, &Finding::cause) == 0) page.findings.push_back(finding);
}

void add_status(Report& page, const Status& status, const std::string& remark) {
    start_table(page, fmt::format("{} ({}){}", status.name, status.code, remark.empty() ? "" : ": " + remark));
    const StatusHelp* help = help_for(status);
    add_row(page, "CUDA says", status.message);
    if (const auto driver = known_status(Library::driver, status.code); driver && status.library == Library::runtime)
        add_row(page, "in the driver", driver->name);
    if (help != nullptr) {
        add_row(page, "meaning", help->meaning);
        add_row(page, "afterwards", help->outlook);
        add_row(page, "next step", help->next_step);
    }

    Meaning meaning = meaning_of(status);
    if (meaning.role == Role::ignored) return;
    meaning.says.clear();  // it speaks of a log
    meaning.confidence =
        page.findings.empty() ? std::max(meaning.confidence, Confidence::likely) : Confidence::possible;
    if (meaning.causes.size() > 1) meaning.decide = sentence("log.code_decide");
    for (Finding& finding : candidates_of(meaning, {{"status", status.name}})) {
        finding.facts = {{"status", status.name}, {"code", status.code}};
        add_finding(page, finding);
    }
}

void add_number(Report& page, int code) {
    const std::optional<Status> old = old_status(code);
    std::optional<Status> today = known_status(Library::runtime, code);
    if (!today) today = known_status(Library::driver, code);
    const bool old_is_likelier = old && runtime_status(code)->code == old->code;
    if (old_is_likelier) add_status(page, *old, sentence("log.code_old", {{"code", std::to_string(code)}}));
    if (today) add_status(page, *today, old ? sentence("log.code_today") : "");
    if (old && !old_is_likelier) add_status(page, *old, sentence("log.code_old", {{"code", std::to_string(code)}}));

    constexpr std::array<std::pair<Library, const char*>, 3> libraries{
        {{Library::cublas, "cuBLAS"}, {Library::cudnn, "cuDNN"}, {Library::nccl, "NCCL"}}};
    std::vector<std::pair<std::string, std::string>> elsewhere;
    for (const auto& [library, name] : libraries) {
        const std::optional<Status> status = known_status(library, code);
        if (status && !today && !old) add_status(page, *status, "");
        if (status && (today || old)) elsewhere.emplace_back(name, status->name);
    }
    if (const XidKind* kind = xid_kind(code)) elsewhere.emplace_back("as an Xid", kind->meaning);
    if (!elsewhere.empty()) start_table(page, sentence("log.code_elsewhere", {{"code", std::to_string(code)}}));
    for (const auto& [name, text] : elsewhere) add_row(page, name, text);
}

void add_xid(Report& page, int code) {
    const XidKind* kind = xid_kind(code);
    if (kind == nullptr) return;
    start_table(page, fmt::format("Xid {}", code));
    add_row(page, "meaning", kind->meaning);
    const XidNeed need = need_after_xid(code, "");
    if (need == XidNeed::nothing) return;
    Finding finding = plain_finding("hardware-fault", Confidence::likely, {{"status", kind->meaning}});
    finding.fixes = {fix_after_xid(need)};
    add_finding(page, finding);
}

void add_cause(Report& page, const std::string& id, const Cause& cause) {
    constexpr std::size_t most_shown = 6;
    std::vector<std::string> signs = cause.statuses;
    for (const AssertionRule& rule : catalogue().assertions) {
        if (rule.cause == id) signs.push_back("Assertion `..." + rule.conditions.front() + "...` failed");
    }
    for (const MessageRule& rule : message_rules().messages) {
        const Meaning& meaning = rule.meaning;
        if (meaning.role != Role::error || meaning.causes.empty() || meaning.causes.front() != id) continue;
        if (!rule.phrases.empty()) signs.push_back("\"" + rule.phrases.front() + "\"");
    }
    start_table(page, id);
    add_row(page, "meaning", cause.meaning);
    for (std::size_t index = 0; index < std::min(signs.size(), most_shown); ++index)
        add_row(page, index == 0 ? "shows as" : "", signs[index]);
    add_finding(page, plain_finding(id, Confidence::certain));
}

}  // namespace

std::optional<Report> look_up(const std::string& word) {
    const std::string key = lowered(word);
    Report page;
    if (const std::optional<int> code = parse_code(key)) add_number(page, *code);
    if (key.starts_with("xid")) add_xid(page, parse_code(trim(std::string_view(key).substr(3))).value_or(0));
    if (catalogue().causes.contains(key)) add_cause(page, key, catalogue().causes.at(key));
    // cuDNN 9 has renumbered its statuses, and comes last in the table.
    const auto named = std::find_if(all_statuses().rbegin(), all_statuses().rend(),
                                    [&](const Status& status) { return lowered(status.name) == key; });
    if (named != all_statuses().rend()) add_status(page, status_of(named->library, named->code), "");
    if (page.findings.empty()) page.verdict = sentence("log.code_no_cause");
    return page.tables.empty() ? std::nullopt : std::optional(page);
}

}  // namespace cudiag
