#include "analyzers/frameworks/rewording.hpp"

#include "analyzers/common/catalogue_data.hpp"
#include "analyzers/common/draft.hpp"
#include "support/text/pattern.hpp"

namespace cudiag {
namespace {

using Conditions = std::map<std::string, std::string>;  // a pattern for each part of the situation

struct Rule {
    std::vector<std::string> causes;
    Conditions when, unless;
    std::vector<std::string> instead_of;  // keys of the cause's sentences
    std::vector<std::string> say;
};

Conditions conditions_from(View node) {
    Conditions conditions;
    if (const toml::table* table = node.as_table()) {
        for (const auto& [part, pattern] : *table) conditions.emplace(part.str(), text(View(pattern)));
    }
    return conditions;
}

std::vector<Rule> read_rewordings() {
    std::vector<Rule> rules;
    for (const std::string& name : texts(catalogue_data()["frameworks"]["order"])) {
        for (const toml::node& node : *catalogue_data()["reword"][name].as_array()) {
            const View rule(node);
            rules.push_back({texts(rule["causes"]), conditions_from(rule["when"]), conditions_from(rule["unless"]),
                             texts(rule["instead_of"]), texts(rule["say"])});
        }
    }
    return rules;
}

const std::vector<Rule>& rules() {
    static const std::vector<Rule> all = read_rewordings();
    return all;
}

bool has(const std::vector<std::string>& texts, const std::string& text) {
    return std::ranges::count(texts, text) != 0;
}

bool fits(const Rule& rule, const Situation& situation) {
    const auto holds = [&](const auto& condition) {
        return Pattern("(?m)" + condition.second).is_in(situation.at(condition.first));
    };
    return std::ranges::all_of(rule.when, holds) && std::ranges::none_of(rule.unless, holds);
}

// The rule's sentences take the place of the first fix that they replace.
void apply(const Rule& rule, const Situation& situation, Finding& finding) {
    const auto is_replaced = [&](const std::string& fix) {
        return finding.wording.contains(fix) && has(rule.instead_of, finding.wording.at(fix).key);
    };
    const auto first = std::ranges::find_if(finding.fixes, is_replaced);
    if (first == finding.fixes.end() || !fits(rule, situation)) return;
    Values values = finding.wording.at(*first).values;
    for (const auto& [name, fact] : finding.facts) {
        if (const auto* number = std::get_if<std::int64_t>(&fact)) values.emplace(name, std::to_string(*number));
    }
    std::vector<std::string> said;
    for (const std::string& pattern : rule.say) {
        const std::optional<std::string> words = filled(pattern, values);
        if (!words) return;  // a later rule may need less
        if (!has(finding.fixes, *words)) said.push_back(*words);
    }
    finding.fixes.insert(first, said.begin(), said.end());
    std::erase_if(finding.fixes, is_replaced);
}

}  // namespace

void reword_fixes(Finding& finding, const Evidence& evidence) {
    const Situation situation = situation_of(finding, evidence);
    for (const Rule& rule : rules()) {
        if (has(rule.causes, finding.cause)) apply(rule, situation, finding);
    }
}

std::string sentences_of_frameworks() {
    std::string all;
    for (const Rule& rule : rules()) all += join(rule.say, "\n") + "\n";
    return all;
}

}  // namespace cudiag
