#include <fmt/format.h>

#include <algorithm>

#include "analyzers/diagnosis/diagnose.hpp"
#include "analyzers/diagnosis/with_dumps.hpp"
#include "analyzers/log/look_up.hpp"
#include "analyzers/log/rules.hpp"
#include "cli/commands/show_report.hpp"
#include "names/statuses.hpp"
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

std::vector<Evidence> take_dumps(std::vector<std::string>& words) {
    if (const char* input = "/dev/stdin"; std::ranges::count(words, "-") != 0 && is_gpu_dump(input))
        std::ranges::replace(words, "-", input);
    std::vector<Evidence> dumps;
    const auto others = std::ranges::stable_partition(words, is_dump);
    for (const std::string& path : std::span(words.begin(), others.begin()))
        add_dump(read_dump(path, working_folder()), dumps.emplace_back());
    words.erase(words.begin(), others.begin());
    return dumps;
}

Report explain(std::vector<std::string> words) {
    if (words.empty() && isatty(STDIN_FILENO) != 0)
        throw UserError("no log was given; try: cudiag explain slurm-1234.out, or cudiag explain - and paste the text");
    if (words.empty()) words.emplace_back("-");
    const std::vector<std::string> records = take_flight_records(words);
    if (records.empty() && words.size() == 1 && !names_a_file(words.front())) return explain_word(words.front());
    const auto is_code = [](const std::string& word) { return !names_a_file(word) && look_up(word); };
    if (const auto code = std::ranges::find_if(words, is_code); code != words.end())
        throw UserError(*code + " is no file; give either files, or one error code or cause id");
    const std::vector<Evidence> dumps = take_dumps(words);
    Evidence rest = words.empty() ? Evidence() : read_logs(words, message_rules());
    if (!records.empty()) read_flight_records(records, rest);
    return dumps.empty() ? diagnose(rest) : diagnose_with_dumps(dumps, std::move(rest));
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
