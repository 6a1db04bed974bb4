// Fills the catalogue's sentences, and writes a Finding from them.
#pragma once

#include <concepts>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "cudiag/finding.hpp"

namespace cudiag {

using Values = std::map<std::string, std::string>;

// Throws if a placeholder has no value.
std::string fill(const std::string& pattern, const Values& values);
// Nothing if the pattern is empty, or needs a value that is not there.
std::optional<std::string> filled(const std::string& pattern, const Values& values);

// KEY of [shared], or GROUP.KEY of [shared.GROUP].
std::string sentence(const std::string& key, const Values& values = {});

// A cause in the catalogue's own words: its meaning, if its summary needs a call or a status that `values` lacks.
Finding plain_finding(const std::string& cause, Confidence confidence, Values values = {});

// Sentences are named by their key under the cause, or under [shared]. Their {placeholders} take the
// values that were set before.
class Draft {
public:
    Draft(std::string cause, Confidence confidence);

    // A finding about one failed call: its place, its kernel, and CUDA's own words for it.
    Draft(std::string cause, Confidence confidence, const FailedCall& call);

    Draft& set(const std::string& name, std::string_view value);
    Draft& set(const std::string& name, std::integral auto number) { return set(name, std::to_string(number)); }

    // Also goes into the JSON's facts.
    Draft& fact(const std::string& name, Fact value);
    Draft& fact(const std::string& name, std::same_as<std::uint64_t> auto count) {
        return fact(name, static_cast<std::int64_t>(count));
    }

    // The fact NAME_bytes, and {NAME} as people write a size.
    Draft& bytes(const std::string& name, std::uint64_t count);

    Draft& summary(const std::string& key = "summary");
    Draft& evidence(const std::string& key);
    Draft& fix(const std::string& key = "fix");  // once, however often it is asked for
    std::string sentence(const std::string& key) const;

    Finding& finding() { return finding_; }

private:
    Finding finding_;
    Values values_;
    std::set<std::string> fixes_;
};

// As far as the process is known: a Process, a ListedProcess or a Member.
void name_process(Origin& origin, const auto& process) {
    if (process.rank) origin.rank = process.rank;
    if (!process.host.empty()) origin.host = process.host;
    origin.pid = process.pid;
}

}  // namespace cudiag
