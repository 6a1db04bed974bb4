#include "analyzers/log/next_step.hpp"

#include <algorithm>

#include "analyzers/common/draft.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

// The script is known only if the outermost frame is the user's own top level.
std::string rerun_of(const Site& site) {
    if (site.python.empty() || site.python.back().function != "<module>") return sentence("log.rerun");
    const std::string& script = site.python.back().file;
    if (!script.ends_with(".py") || contains_any(script, {"-packages/", "/lib/python"})) return sentence("log.rerun");
    return sentence("log.rerun_python", {{"script", shell_quoted(file_name(script))}});
}

}  // namespace

void add_next_step(std::vector<Finding>& findings, Unknowns unknowns, const Output& output) {
    Finding& first = findings.front();
    const auto& stated_in = output.setting.stated_in;
    if (stated_in.contains("dump")) {
        const std::string dump = shell_quoted(output.messages.at(stated_in.at("dump")).values.at("dump"));
        first.fixes.insert(first.fixes.begin(), sentence("log.read_dump", {{"dump", dump}}));
    } else if (!stated_in.contains("windows")) {
        if (unknowns.cause || unknowns.place)
            first.fixes.push_back(
                sentence(unknowns.place ? "log.find_line" : "log.decide", {{"rerun", rerun_of(first.origin.site)}}));
    } else {
        // cudiag does not run there.
        const auto needs_cudiag = [](const std::string& fix) { return contains(fix, "`cudiag "); };
        if (std::erase_if(first.fixes, needs_cudiag) != 0) first.fixes.push_back(sentence("log.check_on_windows"));
        if (unknowns.place) first.fixes.push_back(sentence("log.find_line_on_windows"));
    }
}

}  // namespace cudiag
