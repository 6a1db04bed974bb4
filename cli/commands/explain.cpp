#include <fmt/format.h>

#include <algorithm>

#include "analyzers/diagnosis/diagnose.hpp"
#include "analyzers/log/look_up.hpp"
#include "analyzers/log/rules.hpp"
#include "cli/commands/show_report.hpp"
#include "names/statuses.hpp"
#include "names/symbols.hpp"
#include "sources/dump/dump_file.hpp"
#include "sources/dump/evidence.hpp"
#include "sources/flight/flight_files.hpp"
#include "sources/log/log_file.hpp"
#include "support/system/files.hpp"
#include "support/system/self.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

bool names_a_file(const std::string& word) {
    std::error_code ignored;
    return word == "-" || (fs::exists(word, ignored) && !fs::is_directory(word, ignored));
}

// A code, a cause, or an error message that was pasted as it is.
Report explain_word(const std::string& word) {
    if (std::optional<Report> page = look_up(word)) return std::move(*page);
    if (parse_code(word)) throw UserError(word + " is no status of CUDA, cuBLAS, cuDNN or NCCL that cudiag knows");
    std::error_code ignored;
    if (fs::is_directory(word, ignored))
        throw UserError(word + " is a folder; name the logs in it, or see a run's report with cudiag report");
    if (contains(word, " ")) {
        if (Report report = diagnose(read_text(word, message_rules())); !report.findings.empty()) return report;
    }
    throw UserError(fmt::format("cannot read {}: {}{}", word, error_text(ENOENT),
                                contains_any(word, {"/", "."}) ? "" : "; nor is it an error code or a cause id"));
}

// A dump that was cut short at its very start is known only by its name.
bool is_dump(const std::string& word) { return word.ends_with(record::dump_suffix) || is_gpu_dump(word); }

// The ranks of a job often fault at one place.
void add_once(Report& report, Finding finding) {
    const auto place = [](const Finding& one) {
        return std::pair(one.summary, place_of(one.origin.device_code.value_or(DeviceCode())));
    };
    const auto same = std::ranges::find(report.findings, place(finding), place);
    if (same == report.findings.end()) {
        report.findings.push_back(std::move(finding));
    } else {
        ++same->process_count;
    }
}

// Of what logs say, only what is proved and new follows a dump's finding.
Report explain_dumps(std::vector<std::string> words) {
    Report all;
    const auto logs = std::ranges::stable_partition(words, is_dump);
    for (const std::string& path : std::span(words.begin(), logs.begin())) {
        Evidence evidence;
        add_dump(read_dump(path, working_folder()), evidence);
        Report report = diagnose(evidence);
        for (Finding& finding : report.findings) add_once(all, std::move(finding));
        std::ranges::move(report.tables, std::back_inserter(all.tables));
        if (all.verdict.empty()) all.verdict = report.verdict;
    }
    Report read = logs.empty() ? Report() : diagnose(read_logs({logs.begin(), logs.end()}, message_rules()));
    std::erase_if(read.findings, [&](const Finding& one) {
        const bool is_guess = one.confidence != Confidence::certain && !all.findings.empty();
        return is_guess || std::ranges::count(all.findings, one.cause, &Finding::cause) != 0;
    });
    std::ranges::move(read.findings, std::back_inserter(all.findings));
    all.notes = std::move(read.notes);
    return all;
}

Report explain(std::vector<std::string> words) {
    if (words.empty() && isatty(STDIN_FILENO) != 0)
        throw UserError("no log was given; try: cudiag explain slurm-1234.out, or cudiag explain - and paste the text");
    if (words.empty()) words.emplace_back("-");
    if (const std::vector<std::string> records = take_flight_records(words); !records.empty()) {
        Evidence evidence = words.empty() ? Evidence() : read_logs(words, message_rules());
        read_flight_records(records, evidence);
        return diagnose(evidence);
    }
    if (words.size() == 1 && !names_a_file(words.front())) return explain_word(words.front());
    const auto is_code = [](const std::string& word) { return !names_a_file(word) && look_up(word); };
    if (const auto code = std::ranges::find_if(words, is_code); code != words.end())
        throw UserError(*code + " is no file; give either files, or one error code or cause id");
    if (const char* input = "/dev/stdin"; std::ranges::count(words, "-") != 0 && is_gpu_dump(input))
        std::ranges::replace(words, "-", input);
    if (std::ranges::any_of(words, is_dump)) return explain_dumps(words);
    return diagnose(read_logs(words, message_rules()));
}

std::vector<std::string> explain_inputs;

}  // namespace

Command explain_subcommand() {
    return {
        .name = "explain",
        .summary = "Diagnose a log, a GPU core dump or flight records, or look up an error code or a cause.",
        .options = {format_option(),
                    check_option(),
                    {"FILE",
                     "One job's logs, dumps or flight records; - for stdin (the default); an error code or a cause id",
                     &explain_inputs}},
        .examples = {"cudiag explain slurm-1234.out", "python train.py 2>&1 | cudiag explain", "cudiag explain 710"},
        .run = [] { return show_diagnosis(explain(explain_inputs)); },
    };
}

}  // namespace cudiag
