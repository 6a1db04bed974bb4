#include "sources/log/rulebook.hpp"

#include <algorithm>

#include "names/statuses.hpp"
#include "sources/log/context.hpp"
#include "sources/log/figures.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

constexpr std::size_t line_reach = 250;  // a paste may have joined all lines into one
constexpr std::size_t longest_value = 200;
constexpr std::size_t longest_kernel = 2000;  // a mangled name cannot be read in part
constexpr std::size_t last_frames = 500;
constexpr std::size_t longest_condition = 400;

Rulebook make_rulebook(const MessageRules& rules) {
    std::vector<std::string> texts{"\"cell_type\":", "\"source\":", "\"outputs\":"};
    std::vector<Rulebook::Phrase> phrases(texts.size());
    std::vector<Rulebook::Entry> entries;
    for (const MessageRule& rule : rules.messages) {
        for (const std::string& phrase : rule.phrases) {
            texts.push_back(phrase);
            phrases.push_back({entries.size(), rule.match_case ? phrase.substr(0, phrase.find(' ')) : ""});
        }
        entries.push_back(
            {rule, LogPattern(rule.pattern), LogPattern(rule.unless), contains_any(rule.pattern, {"code>", "xid>"})});
        for (const std::string& detail : rule.details) entries.back().details.emplace_back(detail);
    }
    std::vector<Rulebook::ReadingEntry> readings;
    readings.reserve(rules.readings.size());
    for (const Reading& reading : rules.readings)
        readings.push_back({reading, LogPattern(reading.line), LogPattern(reading.before), LogPattern(reading.nearby)});
    return {rules, std::move(entries), std::move(readings), std::move(phrases), PhraseFinder(std::move(texts))};
}

std::optional<Status> status_by_number(const std::string& group, const std::string& number) {
    const std::optional<int> code = parse_code(number);
    if (!code) return std::nullopt;
    if (group == "driver_code") return known_status(Library::driver, *code);
    if (group == "cublas_code") return known_status(Library::cublas, *code);
    if (group == "cudnn_code") return known_status(Library::cudnn, *code);
    if (group == "nccl_code") return known_status(Library::nccl, *code);
    return runtime_status(*code);
}

// False if the rule is for a status, and the text names none.
bool read_status(Message& message, const MessageRule& rule) {
    if (!rule.status.empty()) message.status = status_by_name(rule.status);
    for (const auto& [group, value] : message.values) {
        if (group == "status_name") {
            message.status = status_by_name(value);
        } else if (group == "status_text") {
            message.status = status_by_message(value);
        } else if (group.ends_with("code")) {
            const bool is_drivers = group == "call_code" && !message.values.contains("runtime");
            message.status = status_by_number(is_drivers ? "driver_code" : group, value);
            message.clues[number_clue] = value;
        } else {
            continue;
        }
        message.values.clear();
        return message.status && message.status->code != 0;
    }
    return true;
}

bool is_about(const Reading& reading, const Message& message) {
    const std::string status = message.status ? catalogue_name(*message.status) : "";
    return std::ranges::any_of(reading.of, [&](const std::string& name) {
        return name == message.rule->name || name == status || status.starts_with(name + "_");
    });
}

void add_values(Message& message, const Captures& found) {
    for (const auto& [name, value] : found)
        message.values.emplace(name, value.substr(0, name == "kernel" ? longest_kernel : longest_value));
}

// Up to the first that needs no more than the passage shows.
void add_readings(const Rulebook& book, Message& message, const Passage& passage) {
    const std::string around = without_prose(passage.text());
    const std::string frames = without_prose(tail(passage.before(), last_frames));
    for (const auto& [reading, line, before, nearby] : book.readings) {
        Captures found;
        const auto holds = [&](const LogPattern& pattern, std::string_view text) {
            return pattern.is_empty() || pattern.is_in(text, &found);
        };
        if (!is_about(reading, message) || !holds(line, passage.line(2 * line_reach)) || !holds(before, frames) ||
            !holds(nearby, around))
            continue;
        message.clues[reading.name];
        add_values(message, found);
        if (reading.given.empty()) return;
    }
}

void add_clues(Message& message, const Passage& passage) {
    const MessageRule& rule = *message.rule;
    if (is_handled(passage)) message.clues[handled_clue];
    if (rule.meaning.role <= Role::wrapper && is_followed_by_going_on(passage)) message.clues[going_on_clue];
    const bool raised = is_raised(passage);
    // Some programs log all their output at one level, so a level does not soften a status or an exception's text.
    const bool heeds_level = rule.meaning.role >= Role::exception || (!raised && !message.status);
    if (is_in_warning(passage) || (heeds_level && is_logged_mildly(passage))) {
        message.clues[warned_clue];
    } else if (raised) {
        message.clues[raised_clue];
    }
}

std::string call_in(std::string_view line) {
    static const LogPattern name(
        R"(\b(?P<call>(?:cu(?:da|blas|blasLt|dnn|fft|solver|sparse|rand)?|nccl|nvrtc|nvml)[A-Z][a-z]\w{1,60}))");
    Captures found;
    while (name.consume(line, found)) {
        const std::string& call = found["call"];
        const bool is_call = call == "cudaGetLastError" || call == "cudaPeekAtLastError" ||
                             !contains_any(call, {"Error", "Success", "Status", "Invalid", "Exception", "Check",
                                                  "Assert", "Timeout", "Unique"});
        if (is_call) return call;
    }
    return "";
}

bool may_give_figures(const MessageRules& rules, const Message& message) {
    const bool goes_by_status = message.rule->meaning.causes.empty() && message.status;
    return goes_by_status ? rules.memory_statuses.contains(catalogue_name(*message.status))
                          : message.rule->gives_figures;
}

// The last "FILE:LINE: FUNCTION:" before the phrase, since a paste may have joined several lines.
void read_place(std::string_view before, Assertion& assertion) {
    static const LogPattern place(R"((?P<file>[^\s\]"]*\.[A-Za-z]\w{0,5}|unknown|<[\w ]+>):(?P<line>\d{1,8})[: ])");
    static const LogPattern function(R"(\A ?(?P<function>.*?):? ?block: ?\[[\d, ]*\], ?thread: ?\[[\d, ]*\] ?\z)");
    Captures found;
    while (place.consume(before, found)) {
        assertion.file = found["file"];
        assertion.line = std::stoi(found["line"]);
    }
    if (!assertion.file.empty() && function.is_in(before, &found)) assertion.function = found["function"];
}

// The line that a kernel's failed assertion prints. The passage's phrase is the word "Assertion". Nothing if it is the
// host's assertion, or none.
std::optional<Assertion> read_assertion(const Passage& passage, const std::vector<std::string>& known_conditions) {
    // Markdown eats the backticks, and an excerpt may end before "failed".
    static const LogPattern condition(
        R"(\AAssertion (?:`(?P<condition>.*?(?:\n.*?)??)` failed|)"
        R"([`']?(?P<condition_2>.*?(?:\n.*?)??)(?P<close>[`']?) failed|`(?P<condition_3>[^`\n]+)))");
    static const LogPattern by_thread(R"((?:thread: ?\[[\d, ]*\]|\[\d+,\d+,\d+\]|thread: [\d,]+) ?\z)");
    static const LogPattern by_paddle(R"(\.(?:cu|h|cc):\d+ \z)");
    Captures found;
    if (!condition.is_in(passage.from_phrase().substr(0, 2 * longest_condition), &found)) return std::nullopt;
    Assertion assertion{.condition = found["condition"].substr(0, longest_condition), .count = 1};

    // Threads that print at once mix their fields, so a known condition is enough. The C library's own assertion
    // ends in an apostrophe.
    const std::string_view near = tail(passage.before(), 80);
    const bool is_hosts = found["close"] == "'";
    if (!by_thread.is_in(near) &&
        (is_hosts || !(by_paddle.is_in(near) || contains_any(assertion.condition, known_conditions))))
        return std::nullopt;
    read_place(passage.line_before(), assertion);
    return assertion;
}

}  // namespace

const Rulebook& rulebook_of(const MessageRules& rules) {
    static std::map<const MessageRules*, Rulebook> made;
    if (!made.contains(&rules)) made.emplace(&rules, make_rulebook(rules));
    return made.at(&rules);
}

std::optional<Message> recognise(const Rulebook& book, std::size_t entry, const Passage& passage) {
    const auto& [rule, pattern, unless, reads_a_code, details] = book.entries[entry];
    Message message{.rule = &rule};
    if (rule.needs_gpu_word && !has_gpu_word(passage.line(line_reach))) return std::nullopt;
    if (!pattern.is_empty() && !pattern.covers(passage, &message.values)) return std::nullopt;
    if (!unless.is_empty() && unless.covers(passage)) return std::nullopt;
    if (!read_status(message, rule)) return std::nullopt;
    for (auto& [name, value] : message.values) value.resize(std::min(value.size(), longest_value));
    if (rule.name == assertion_rule) {
        message.assertion = read_assertion(passage, book.rules.assertion_conditions);
        if (!message.assertion) return std::nullopt;
    } else {
        const Prose prose = prose_at(passage);
        if (prose == Prose::own_words) return std::nullopt;
        if (prose == Prose::quotation) message.clues[quoted_clue];
        if (rule.meaning.role != Role::fact && is_harmless(passage)) return std::nullopt;
        if (rule.meaning.role != Role::fact) add_clues(message, passage);
    }
    message.rank = rank_in(passage.line_before());
    return message;
}

void describe(const Rulebook& book, std::size_t entry, Message& message, const Passage& passage) {
    message.quote = passage.quote();
    message.host = host_in(passage.line());
    if (message.rule->meaning.role >= Role::fact && !message.status) return;
    message.call = call_in(passage.line(line_reach));
    if (may_give_figures(book.rules, message)) message.memory = read_figures(passage);
    for (const LogPattern& detail : book.entries[entry].details) {
        if (Captures found; detail.is_in(passage.from_phrase(), &found)) add_values(message, found);
    }
    add_readings(book, message, passage);
}

}  // namespace cudiag
