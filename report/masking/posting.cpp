#include "report/masking/posting.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "report/json/parts.hpp"
#include "report/masking/anonymiser.hpp"
#include "report/masking/secrets.hpp"

namespace cudiag {
namespace {

constexpr std::size_t most_findings = 10;
constexpr std::size_t most_tables = 8;
constexpr std::size_t most_entries = 200;  // of any other list
constexpr std::size_t longest_text = 4000;

// It ends before a word, because part of a name would no longer be recognised.
std::string shortened(const std::string& text, std::size_t size) {
    if (text.size() <= size) return text;
    const std::size_t space = text.find_last_of(" \n,:/", size);
    return text.substr(0, space != std::string::npos && space >= size / 2 ? space : size) + " ...";
}

// The texts of a long list share a few times the room of one.
template <typename Value>
void bound(Value& value, std::size_t text_size = longest_text) {
    if constexpr (IsText<Value>) value = shortened(value, text_size);
    if constexpr (IsList<Value> || IsMap<Value>) {
        if (value.size() > most_entries) value.erase(std::next(value.begin(), most_entries), value.end());
        text_size = std::min(text_size, 10 * longest_text / std::max<std::size_t>(value.size(), 1));
    }
    for_each_part({}, value, [&](std::string_view, auto& part) { bound(part, text_size); });
}

template <typename Item>
std::vector<Item> first_of(const std::vector<Item>& items, std::size_t most) {
    return {items.data(), items.data() + std::min(items.size(), most)};
}

std::vector<ListedProcess> chosen_processes(const Report& report, std::size_t most) {
    std::vector<ListedProcess> chosen;
    std::set<const ListedProcess*> taken;
    const auto choose = [&](const auto& is_wanted) {
        for (const ListedProcess& process : report.processes) {
            if (chosen.size() == most) return;
            if (is_wanted(process) && taken.insert(&process).second) chosen.push_back(process);
        }
    };
    for (const Finding& finding : report.findings) {
        const Origin& origin = finding.origin;
        choose([&](const ListedProcess& process) { return process.pid == origin.pid && process.host == origin.host; });
    }
    choose([](const ListedProcess& process) { return !process.launches.empty(); });
    choose([](const ListedProcess&) { return true; });
    return chosen;
}

}  // namespace

Report for_posting(const Report& report, std::size_t most_processes, std::string_view own_prose) {
    Report copy{.findings = first_of(report.findings, most_findings),
                .verdict = report.verdict,
                .tables = first_of(report.tables, most_tables),
                .processes = chosen_processes(report, most_processes),
                .notes = report.notes};
    bound(copy);
    const auto note_rest = [&](const auto& whole, const auto& part, std::string_view what) {
        if (whole.size() <= part.size()) return;
        copy.notes.push_back(
            fmt::format("{} of {} {} are shown; report.json has all", part.size(), whole.size(), what));
    };
    note_rest(report.notes, copy.notes, "notes");
    note_rest(report.findings, copy.findings, "findings");
    note_rest(report.tables, copy.tables, "tables");
    note_rest(report.processes, copy.processes, "processes");
    for (std::size_t at = 0; at < copy.tables.size(); ++at)
        note_rest(report.tables[at].rows, copy.tables[at].rows, "rows");

    mask_secrets(copy);  // a stored report may be older than a rule
    PrivateNames names = private_names_in(report, own_prose);
    add_names_in_text(copy, names);
    anonymise(copy, std::move(names));
    return copy;
}

}  // namespace cudiag
