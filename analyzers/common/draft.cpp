#include "analyzers/common/draft.hpp"

#include <fmt/args.h>
#include <fmt/format.h>

#include "analyzers/common/catalogue.hpp"
#include "support/text/text.hpp"

namespace cudiag {

std::string fill(const std::string& pattern, const Values& values) {
    fmt::dynamic_format_arg_store<fmt::format_context> arguments;
    for (const auto& [name, value] : values) arguments.push_back(fmt::arg(name.c_str(), value));
    return fmt::vformat(pattern, arguments);
}

std::optional<std::string> filled(const std::string& pattern, const Values& values) {
    try {
        return pattern.empty() ? std::nullopt : std::optional(fill(pattern, values));
    } catch (const fmt::format_error&) {
        return std::nullopt;
    }
}

std::string sentence(const std::string& key, const Values& values) {
    return fill(catalogue().shared_sentences.at(key), values);
}

Finding plain_finding(const std::string& cause, Confidence confidence, Values values) {
    values.insert({{"kernel", "a kernel"}, {"kernel_filter", ""}});
    const Cause& words = catalogue().causes.at(cause);
    Finding finding{cause, confidence, filled(words.sentences.at("summary"), values).value_or(words.meaning)};
    if (const auto fix = filled(words.sentences.at("fix"), values))
        finding.wording[finding.fixes.emplace_back(*fix)] = {"fix", values};
    return finding;
}

Draft::Draft(std::string cause, Confidence confidence)
    : finding_{.cause = std::move(cause), .confidence = confidence} {}

Draft::Draft(std::string cause, Confidence confidence, const FailedCall& call) : Draft(std::move(cause), confidence) {
    finding_.origin = {.site = call.site, .kernel = call.kernel.name, .device = call.device, .exact = true};
    finding_.consequences.push_back({call.function, call.status, call.site.user, call.detail, ""});
    set("call", call.function).set("status", call.status.name).set("detail", join(split(call.detail, '\n'), "; "));
    set("kernel_filter", "").set("kernel", call.kernel.name.empty() ? "a kernel" : "`" + call.kernel.name + "`");
}

Draft& Draft::set(const std::string& name, std::string_view value) {
    values_[name] = value;
    return *this;
}

Draft& Draft::fact(const std::string& name, Fact value) {
    if (const auto* number = std::get_if<std::int64_t>(&value)) set(name, *number);
    if (const auto* text = std::get_if<std::string>(&value)) set(name, *text);
    if (const auto* list = std::get_if<std::vector<std::string>>(&value)) set(name, join(*list));
    finding_.facts[name] = std::move(value);
    return *this;
}

Draft& Draft::bytes(const std::string& name, std::uint64_t count) {
    return fact(name + "_bytes", count).set(name, byte_size(count));
}

Draft& Draft::summary(const std::string& key) {
    finding_.summary = sentence(key);
    return *this;
}

Draft& Draft::evidence(const std::string& key) {
    finding_.evidence.push_back(sentence(key));
    return *this;
}

Draft& Draft::fix(const std::string& key) {
    if (fixes_.insert(key).second) finding_.wording[finding_.fixes.emplace_back(sentence(key))] = {key, values_};
    return *this;
}

std::string Draft::sentence(const std::string& key) const {
    const auto& own = catalogue().causes.at(finding_.cause).sentences;
    return own.contains(key) ? fill(own.at(key), values_) : cudiag::sentence(key, values_);
}

}  // namespace cudiag
