#include "analyzers/common/catalogue.hpp"

#include <map>

#include "analyzers/common/catalogue_data.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

std::map<std::string, std::string> sentences(View node) {
    std::map<std::string, std::string> values;
    for (const auto& [key, value] : *node.as_table()) {
        if (value.is_string()) values.emplace(key.str(), text(View(value)));
    }
    return values;
}

// The rows of a table whose keys are numbers.
std::vector<std::pair<int, View>> numbered(View node) {
    std::vector<std::pair<int, View>> rows;
    if (const toml::table* table = node.as_table()) {
        for (const auto& [key, row] : *table) rows.emplace_back(std::stoi(std::string(key.str())), View(row));
    }
    return rows;
}

std::map<std::string, StatusHelp> status_help(const toml::table& data) {
    std::map<std::string, StatusHelp> help;
    for (const auto& [group, statuses] : *data["status"].as_table()) {
        for (const auto& [key, node] : *statuses.as_table()) {
            const std::vector<std::string> cells = texts(View(node));
            const std::string usual =
                is_sticky(static_cast<int>(parse_integer(key.str()).value_or(0))) ? "restart" : "go_on";
            const View under_cudiag = data["next_step_under_cudiag"][cells.at(1)];
            help[std::string(key.str())] = {
                cells.at(0), (under_cudiag ? under_cudiag : data["next_step"][cells[1]]).value_or(cells[1]),
                text(data["outlook"][cells.size() > 2 ? cells[2] : usual]), under_cudiag.is_string()};
        }
    }
    return help;
}

Cause cause_from(View cause) {
    return {text(cause["meaning"]),
            texts(cause["statuses"]),
            choice(cause["node"], {"undecided", "unrelated", "differing", "broken"}, Cause::Node::undecided),
            cause["turns_on"] == "driver",
            cause["turns_on"] == "visible_devices",
            choice(cause["bad_values"], {"none", "integers", "reals"}, Cause::BadValues::none),
            sentences(cause),
            choice(cause["action"], {"none", "stop", "retry", "exclude-node"}, Action::stop)};
}

Catalogue read_catalogue() {
    const toml::table& data = catalogue_data();
    Catalogue all;
    all.statuses = status_help(data);
    all.shared_sentences = sentences(data["shared"]);
    for (const auto& [group, node] : *data["shared"].as_table()) {  // [shared.GROUP] gives GROUP.KEY
        if (!node.is_table()) continue;
        for (const auto& [key, words] : sentences(View(node)))
            all.shared_sentences[std::string(group.str()) + "." + key] = words;
    }
    for (const auto& [id, node] : *data["cause"].as_table()) all.causes[std::string(id.str())] = cause_from(View(node));
    for (const toml::node& node : *data["assertion"].as_array()) {
        const View rule(node);
        all.assertions.push_back({text(rule["cause"]), texts(rule["conditions"]), texts(rule["kernels"]),
                                  texts(rule["callers"]), texts(rule["operations"])});
    }
    for (const auto& [name, node] : *data["blas"].as_table()) {
        all.blas_routines[std::string(name.str())] = {split(text(View(node)["parameters"]), ' '),
                                                      sentences(View(node)["leading"])};
    }
    for (const auto& [name, node] : *data["blas_choices"].as_table())
        all.blas_choices[std::string(name.str())] = node.value_or(0);
    for (const toml::node& node : *data["pytorch_build"].as_array()) {
        const View build(node);
        all.pytorch_builds.push_back({text(build["tag"]), text(build["platform"]), build["cuda"].value_or(0),
                                      texts(build["archs"]), build["releases"][0].value_or(0),
                                      build["releases"][1].value_or(0)});
    }
    for (const auto& [arch, row] : numbered(data["toolkits"]))
        all.toolkits[arch] = {row[0].value_or(0), row[1].value_or(0)};
    all.wheels = sentences(data["wheels"]);
    for (const auto& [cuda, row] : numbered(data["releases"]))
        all.releases[cuda] = {row[0].value_or(0), row[1].value_or(0)};
    for (const auto& [code, row] : numbered(data["xids"]))
        all.xids[code] = {text(row[0]), choice(row[1], {"none", "restart", "reset", "reset if fatal", "as stated"},
                                               XidKind::Action::none)};
    return all;
}

}  // namespace

const toml::table& catalogue_data() {
    static const toml::table data = toml::parse(
#include "catalogue.inc"
    );
    return data;
}

toml::table parse_log_rules() {
    return toml::parse(
#include "log_rules.inc"
    );
}

const Catalogue& catalogue() {
    static const Catalogue all = read_catalogue();
    return all;
}

const Cause& cause_or_unknown(const std::string& id) {
    return catalogue().causes.at(catalogue().causes.contains(id) ? id : "unknown");
}

const StatusHelp* help_for(const Status& status) {
    const auto& help = catalogue().statuses;
    const auto found = help.find(uses_cuda_codes(status.library) ? std::to_string(status.code) : status.name);
    return found != help.end() ? &found->second : nullptr;
}

const XidKind* xid_kind(int code) { return catalogue().xids.contains(code) ? &catalogue().xids.at(code) : nullptr; }

const AssertionRule* rule_for_condition(const std::string& condition) {
    const auto& rules = catalogue().assertions;
    const auto rule =
        std::ranges::find_if(rules, [&](const auto& one) { return contains_any(condition, one.conditions); });
    return rule != rules.end() ? &*rule : nullptr;
}

}  // namespace cudiag
