#include "sources/site/advice_file.hpp"

#include <fmt/format.h>
#include <toml++/toml.h>

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "cudiag/report.hpp"
#include "support/secrets/secrets.hpp"
#include "support/system/self.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

constexpr std::int64_t site_format = 1;
constexpr std::size_t largest_site_file = 64 << 10;
constexpr std::size_t most_dots = 200;  // in one line; toml++ recurses on dotted keys

[[noreturn]] void refuse(const toml::node& where, std::string_view problem) {
    throw std::runtime_error(fmt::format("line {}: {}", where.source().begin.line, problem));
}

std::string text_in(const toml::node& node, std::string_view name) {
    if (!node.is_string()) refuse(node, fmt::format("`{}` must be text in quotes", name));
    return node.value_or(std::string());
}

SiteAdvice::Rule rule_from(const toml::table& table) {
    SiteAdvice::Rule rule;
    for (const auto& [key, value] : table) {
        if (key != "cause" && key != "gpu" && key != "text")
            refuse(value, fmt::format("[[advice]] has `cause`, `gpu` and `text`, not `{}`", key.str()));
        const std::string text = text_in(value, key.str());
        if (key == "cause") rule.cause = text;
        if (key == "cause") rule.line = value.source().begin.line;
        if (key == "gpu") rule.gpu = text;
        if (key == "text") rule.text = masked(text);
    }
    if (rule.cause.empty() || rule.text.empty()) refuse(table, "[[advice]] needs a `cause` and a `text`");
    return rule;
}

fs::path find_file() {
    if (!variable("CUDIAG_SITE").empty()) return variable("CUDIAG_SITE");
    std::error_code ignored;
    for (const fs::path& root : {own_executable().parent_path().parent_path(), fs::path("/")}) {
        if (fs::exists(root / "etc/cudiag/site.toml", ignored)) return root / "etc/cudiag/site.toml";
    }
    return {};
}

toml::table parse_site_file(const std::string& text) {
    for (const std::string& line : split(text, '\n')) {
        if (std::cmp_greater(std::ranges::count(line, '.'), most_dots))
            throw std::runtime_error("a line has too many dots");
    }
    toml::table file;
    try {
        file = toml::parse(text);
    } catch (const toml::parse_error& error) {
        throw std::runtime_error(fmt::format("line {}: {}", error.source().begin.line, error.description()));
    }
    const auto format = file["format"].value_exact<std::int64_t>();
    if (format > site_format) throw std::runtime_error("it was written for a newer cudiag");
    if (format != site_format) throw std::runtime_error("it must begin with `format = 1`");
    return file;
}

}  // namespace

const SiteAdvice& site_advice() {
    static const SiteAdvice site = [] {
        const fs::path file = find_file();
        try {
            return file.empty() ? SiteAdvice{} : parse_site_advice(read_file(file, largest_site_file));
        } catch (const std::runtime_error& error) {
            return SiteAdvice{
                .problem = masked(fmt::format("cannot use the site's advice in {}: {}", file.string(), error.what()))};
        }
    }();
    return site;
}

SiteAdvice parse_site_advice(const std::string& text) {
    const toml::table file = parse_site_file(text);
    SiteAdvice site;
    for (const auto& [key, value] : file) {
        if (key == "advice" && value.is_array_of_tables()) {
            for (const toml::node& rule : *value.as_array()) site.rules.push_back(rule_from(*rule.as_table()));
        } else if (key == "slurm_features" && value.is_table()) {
            for (const auto& [gpu, feature] : *value.as_table())
                site.features[std::string(gpu.str())] = text_in(feature, gpu.str());
        } else if (key == "mode") {
            site.mode = text_in(value, key.str());
            if (std::ranges::count(mode_names, site.mode) == 0) refuse(value, "`mode` must be sync, async or off");
        } else if (key == "spool") {
            site.spool = text_in(value, key.str());
            if (!site.spool.starts_with('/')) refuse(value, "`spool` must be a path that begins with /");
        } else if (key != "format") {
            refuse(value, fmt::format("there are `mode`, `spool`, [[advice]] and [slurm_features], but no such `{}`",
                                      key.str()));
        }
    }
    return site;
}

}  // namespace cudiag
