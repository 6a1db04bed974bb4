#include "sources/log/context.hpp"

#include <algorithm>
#include <array>
#include <span>

#include "sources/log/pattern.hpp"
#include "support/text/pattern.hpp"

namespace cudiag {
namespace {

constexpr std::size_t longest_prefix = 240;

// By the first pattern that matches.
std::string first_capture(std::span<const LogPattern> patterns, std::string_view line) {
    Captures found;
    for (const LogPattern& pattern : patterns) {
        if (pattern.is_in(line.substr(0, longest_prefix), &found) && !found.empty()) return found.begin()->second;
    }
    return "";
}

// Programs say "we" and "you", but not these.
const Pattern& personal_words() {
    static const Pattern words(
        R"x((?:\A|[ ("\n])(?:I(?:'\w+| [a-z]+(?:'t)?,?) |i(?:'m|'ve| am| have| get| got| think| tried) |[Mm]y [A-Za-z\d]+[ ,.])x"
        R"(|(?:[Aa]ny|[Ss]ome)(?:one|body) |Any (?:ideas?|help)|(?:Hi|Hello)[ ,!]|[Tt]hanks\b|(?:EDIT|Edit):)"
        R"(|(?:Could|Is|Does|Would|Might) (?:it|this|that) \w+ ))");
    return words;
}

// What follows one of these was pasted.
const Pattern& message_marks() {
    static const Pattern marks(R"((?i:error|exception|warning|failed|failure)\w*(?: ?[:(\[]| \d)|Traceback|\] |===)");
    return marks;
}

// The start of the phrase's line and the phrase, with a little more for the colon that may follow it.
std::string_view lead_of(const Passage& passage, std::size_t reach) {
    const std::size_t lead = std::min(passage.line_before().size(), reach);
    return passage.text().substr(passage.begin() - lead, lead + passage.end() - passage.begin() + 2);
}

// Where a paste has joined the lines, a traceback still ends the message before it.
std::string_view own_line_before(const Passage& passage) {
    const std::string_view line = passage.line_before();
    const std::size_t traceback = line.rfind(traceback_heading);
    return traceback != std::string_view::npos ? line.substr(traceback) : line;
}

}  // namespace

bool has_gpu_word(std::string_view line) {
    static const LogPattern word(
        R"((?i)cuda|cublas|cudnn|nccl|gpu|nvidia|\.cuh?\b|(?-i:\bcu[A-Z][a-z])|\bTHC|thrust|launch kernel)"
        R"(|kernel launch|tensorrt|\[TRT\]|parallel_for failed|failed to synchronize|failed on \w+ step)"
        R"(|device (?:memory|free failed)|mshadow|storage_manager|\brmm\b|cutorch|cupy)"
        R"(|cu(?:fft|solver|sparse|rand|df|ml|tlass)|nvrtc|nvml|optix|triton error|ggml|kokkos|\bvram\b|AcceleratorError)");
    return word.is_in(line);
}

bool is_harmless(const Passage& passage) {
    static const std::array patterns{
        // Source code that a traceback quotes.
        LogPattern(R"((?:raise|throw) [\w.:]+\(\s*[frb]?(?:"[^"]*"?|'[^'\n]*'))"),
        LogPattern(R"(raise [\w.]+\((?:[^\w"']+\d+[^\w"']+f?"[^"\n]*"?)+)"),
        LogPattern(R"(["(]\n[^\n"]*\d(?:[ ]|│)+f?"[^"\n]*|\d(?:[ ]|│)+f?"[^"\n]*[ ]"$)"),
        LogPattern(R"(\d(?:[ ]|│)+(?:#[ ][^\n]{0,120}|(?:\w+ \+?= |print\(|warnings\.warn\()\(?f?"[^"\n]*))"),
        LogPattern(R"((?:"[^"\n]*"|'[^'\n]*') (?:not )?in (?:str\(|\w+\.args|e\b|err|msg|message))"),
        LogPattern(R"((?:[=!]= ?|\bcase |enums\.|CUresult\.|cudaError_t\.)(?:cudaError|CUDA_ERROR_)"
                   R"(|CU[A-Z]+_STATUS_)\w+)"),
        // Advice that comes with every error of a kind.
        LogPattern(R"(\[(?:Hint|Advise): '\w+'\.[^\]\n]*)"),
        // AMD's runtime has the same words.
        LogPattern("HIP (?:error|out of memory).*"),
        // Optional parts, and choices that a library makes by trial.
        LogPattern("(?:NET|TUNER|PROFILER|ENV)/Plugin ?:.*?(?:directory|$)"),
        LogPattern("Plan failed with (?:a cudnnException|an? OutOfMemoryError).*?(?:Triggered internally|$)"),
        LogPattern("(?:None of the algorithms provided by cuDNN"
                   "|Failed to determine best cudnn convolution algorithm.*Falling back).*"),
        LogPattern("Skipping tactic.*"),
        LogPattern("Using synchronous transfer as pinned memory.*"),
        LogPattern("Unable to register cu\\w+ factory.*"),
        LogPattern(R"(Failed to bind NVLink SHARP[^\n]*Proceeding without|Call to \w+ failed[^\n]*, retrying \d)"),
        LogPattern(R"(libnccl-[\w-]+\.so.*)"),
        LogPattern(
            "WARNING: failed to allocate \\S+ Mi?B of pinned memory.*|warning: failed to allocate .*pinned memory.*"),
        LogPattern(R"(Failed to import from vllm\.\w+ with .*)"),
        LogPattern("(?i)paging file is too small.*"),
        // The host's memory.
        LogPattern("(?:node running low on memory|due to memory pressure).*"),
    };
    // NCCL reports what it tries and survives at this level.
    static const Pattern nccl_info(R"(NCCL INFO (?:[^EW]|E[^r]|W[^A]){0,160}\z)");
    if (contains(passage.line_before(), "NCCL INFO ") && nccl_info.is_in(passage.line_before())) return true;
    return std::ranges::any_of(patterns, [&](const LogPattern& one) { return one.covers(passage); });
}

bool is_handled(const Passage& passage) {
    static const LogPattern going_on(
        R"((?i)(?:out of memory|\bOOM\b|OutOfMemory\w*).{0,80}?(?:retrying|will retry|skipping)"
        "|skip (?:this )?batch|reducing batch|trying (?:again|with|a smaller)|falling back|recover)"
        "|(?:retrying|skipping batch|recover from|caught and handled|recovered from).{0,80}?out of memory");
    return going_on.covers(passage);
}

bool is_followed_by_going_on(const Passage& passage) {
    static const Pattern going_on(
        R"(\A(?:.*\n){1,6}.{0,120}?(?i:\bskipp(?:ing|ed)\b|\bretrying\b|will retry|trying again|falling back)"
        R"(|(?:reduc|halv|decreas)(?:ing|ed) (?:the )?batch))");
    return going_on.is_in(passage.from_phrase());
}

bool is_in_warning(const Passage& passage) {
    static const LogPattern warning(
        R"((?:(?:User|Runtime)Warning:|CUDA SETUP: WARNING|\bW\d{4} \d| W (?:tensorflow|external)/|\[W:onnx)"
        R"(|\[W\d* [\w:. ]+\]).*)");
    const std::string_view lead = own_line_before(passage);
    return lead.starts_with(traceback_heading) ? warning.is_in(lead_of(passage, lead.size())) : warning.covers(passage);
}

bool is_logged_mildly(const Passage& passage) {
    constexpr std::size_t longest_lead = 400;
    static const Pattern level(R"(\A.{0,100}?(?:\b(?:WARN(?:ING)?|INFO|DEBUG)\b|\[(?i:warn(?:ing)?|info|debug|W|I)\])"
                               R"(|\b[Ww]arning:|\bI\d{4} \d| I (?:tensorflow|external)/))");
    const std::string_view lead = own_line_before(passage);
    return lead.size() < longest_lead && level.is_in(lead) && !contains_any(lead, {"NCCL WARN", "NCCL INFO", "ERROR"});
}

bool is_raised(const Passage& passage) {
    static const Pattern raised(
        R"(\w(?:Error|Exception)(?::|\(|\]| \()|\b(?:Exception|Error|ERROR): |what\(\):|terminate called)"
        R"(|Check failed|panicked|\bF\d{4} \d|(?i:\bfatal\b))");
    return raised.is_in(lead_of(passage, longest_prefix));
}

Prose prose_at(const Passage& passage) {
    constexpr std::size_t reach = 200, longest_quotation = 120;
    const std::string_view lead = lead_of(passage, reach);
    std::string_view last;
    personal_words().for_each(lead, [&](const Pattern::Groups& words) { last = words[0]; });
    if (last.empty()) {
        const std::string_view rest = passage.from_phrase().substr(0, reach);
        const bool is_personal = personal_words().is_in(rest.substr(0, rest.find_first_of("\n:")));
        return is_personal && !message_marks().is_in(lead) ? Prose::own_words : Prose::none;
    }
    const std::string_view between = after(lead, last);
    if (!message_marks().is_in(between) && between.find_first_of("\"`:") == std::string_view::npos)
        return Prose::own_words;
    return between.size() <= longest_quotation ? Prose::quotation : Prose::none;
}

std::string without_prose(std::string_view text) {
    if (!personal_words().is_in(text)) return std::string(text);
    std::vector<std::string> lines = split(text, '\n');
    std::erase_if(lines,
                  [](const std::string& line) { return personal_words().is_in(line) && !message_marks().is_in(line); });
    return join(lines, "\n");
}

std::optional<int> rank_in(std::string_view line) {
    // Those that give a global rank come first.
    static const std::array patterns{
        LogPattern(R"(\[rank(?P<rank>\d+)\])"),
        LogPattern(R"((?i)[\[(](?:[^\[\]]*[ ])?(?:global[_ ])?rank[ :=_]*(?P<rank>\d+)(?:/\d+)?[\]),])"),
        LogPattern(R"(\[\d+,(?P<rank>\d+)\]<std(?:out|err)>)"),
        LogPattern(R"(\b(?:rank=|Worker_TP|\bTP|\bRANK[ =])(?P<rank>\d+)\b)"),
        LogPattern(R"(\A(?P<rank>\d{1,5}): )"),
        LogPattern(R"(\[(?:default|[\w.-]+:)(?P<rank>\d+)\]:)"),
        LogPattern(R"(\A\[(?P<rank>\d{1,4})\] )"),
    };
    const std::string rank = first_capture(patterns, line);
    return rank.empty() || rank.size() > 6 ? std::nullopt : std::optional(std::stoi(rank));
}

std::string host_in(std::string_view line) {
    static const std::array patterns{
        LogPattern(R"((?P<host>[A-Za-z][\w.-]*):\d+:\d+ \[\d+\] )"),
        LogPattern(R"(\A[A-Z][a-z]{2} \d+ \d\d:\d\d:\d\d (?P<host>[A-Za-z][\w.-]*) [\w.-]+(?:\[\d+\])?:)"),
        LogPattern(R"(\bhostname=(?P<host>[\w.-]+))"),
        LogPattern(R"(\(\w+ pid=\d+, ip=(?P<host>[\d.]+)\))"),
        LogPattern(R"(\A\[(?P<host>[A-Za-z][\w.-]*):\d+\]:)"),
    };
    return first_capture(patterns, line);
}

}  // namespace cudiag
