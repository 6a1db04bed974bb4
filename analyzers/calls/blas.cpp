// Which argument of a cuBLAS call breaks which rule.
#include "analyzers/calls/calls.hpp"

#include <algorithm>

#include "analyzers/common/blas.hpp"
#include "analyzers/common/draft.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

Draft about(const FailedCall& call, const std::string& name, std::int64_t value) {
    return Draft("bad-library-argument", Confidence::certain, call).fact("argument", name).fact("value", value);
}

std::optional<Finding> check_alone(const FailedCall& call, const std::string& name, std::int64_t value) {
    const auto& choices = catalogue().blas_choices;
    Draft draft = about(call, name, value);
    if (const auto choice = choices.find(name); choice != choices.end() && (value < 0 || value > choice->second))
        return draft.set("largest", choice->second).summary("summary_choice").fix("fix_choice").finding();
    const bool is_size = name == "m" || name == "n" || name == "k" || name == "batchCount";
    if (is_size && value < 0) return draft.summary("summary_negative").fix("fix_negative").finding();
    if (name.starts_with("inc") && value == 0) return draft.summary("summary_zero").fix("fix_zero").finding();
    return std::nullopt;
}

// A rule is "SIZE", or "SWITCH SIZE OTHER" where OTHER holds unless SWITCH is 0.
std::optional<Finding> check_leading(const FailedCall& call, const std::string& name, const std::string& rule,
                                     const BlasArguments& arguments) {
    const std::vector<std::string> words = split(rule, ' ');
    const auto value_of = [&](const std::string& key) { return arguments.contains(key) ? arguments.at(key) : 0; };
    const bool is_switched = words.size() == 3 && value_of(words[0]) != 0;
    const std::string& size = is_switched ? words[2] : words[words.size() / 2];
    const std::int64_t least = std::max<std::int64_t>(value_of(size), 1);
    if (!arguments.contains(name) || value_of(name) >= least) return std::nullopt;
    Draft draft = about(call, name, value_of(name)).fact("smallest", least).set("size", size);
    draft.summary(least == value_of(size) ? "summary_leading" : "summary_leading_one");
    if (words.size() == 3) draft.set("switch", words[0]).set("setting", value_of(words[0])).evidence("because");
    return draft.fix("fix_leading").finding();
}

}  // namespace

std::optional<Finding> analyze_blas(const Evidence&, const FailedCall& call) {
    if (call.status.name != "CUBLAS_STATUS_INVALID_VALUE") return std::nullopt;
    const BlasRoutine* routine = blas_routine(call.function);
    if (routine == nullptr) return std::nullopt;
    const BlasArguments arguments = blas_arguments(call.function, call.arguments);
    for (const std::string& name : routine->parameters) {
        if (auto finding = arguments.contains(name) ? check_alone(call, name, arguments.at(name)) : std::nullopt)
            return finding;
    }
    for (const auto& [name, rule] : routine->leading) {
        if (auto finding = check_leading(call, name, rule, arguments)) return finding;
    }
    return std::nullopt;
}

}  // namespace cudiag
