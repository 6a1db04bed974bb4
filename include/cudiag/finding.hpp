// A diagnosis. docs/report-format.md describes its JSON.
#pragma once

#include <variant>

#include "cudiag/confidence.hpp"
#include "cudiag/evidence.hpp"

namespace cudiag {

struct Origin {
    Site site;
    std::string kernel;
    int device = -1;
    bool exact = false;
    bool only_surfaced = false;  // `site` is where the error was noticed, and the cause lies before it
    std::string gpu;
    std::optional<int> rank;
    std::string host;
    int pid = 0;
    std::optional<std::int64_t> batch, sample;
    std::string when;  // these in words, and what passed before
    std::optional<DeviceCode> device_code;
    std::string launch;  // in words: which one from this place, its grid and block, and its numbers
};

struct Consequence {
    std::string call;
    Status status;
    std::optional<Frame> place;
    std::string detail;
    std::string remark;
};

struct Suspect {
    std::string kernel;
    std::optional<Frame> place;
    std::uint64_t launches = 1;
};

struct NamedBytes {
    std::string name;
    std::uint64_t bytes = 0;

    auto operator<=>(const NamedBytes&) const = default;
};

using Fact =
    std::variant<std::int64_t, bool, std::string, std::vector<std::string>, std::vector<NamedBytes>, std::vector<int>>;

// Which of the catalogue's sentences a text was made from, and with what.
struct SentenceUse {
    std::string key;
    std::map<std::string, std::string> values;
};

struct Finding {
    std::string cause;
    Confidence confidence = Confidence::possible;
    std::string summary;
    Origin origin;
    std::map<std::string, Fact> facts;
    std::vector<std::string> evidence, fixes;
    std::vector<Consequence> consequences;
    std::vector<Suspect> suspects;               // when the origin is not exact
    std::vector<std::string> advice;             // the site's
    std::int64_t process_count = 1;              // that failed in this way
    std::string ranks;                           // theirs: 0-1, 3-511
    std::map<std::string, SentenceUse> wording;  // of each fix, by its text; not stored

    // Nothing if it is absent or of another type.
    template <typename Value>
    std::optional<Value> fact(const std::string& name) const {
        const auto found = facts.find(name);
        const Value* value = found != facts.end() ? std::get_if<Value>(&found->second) : nullptr;
        return value != nullptr ? std::optional(*value) : std::nullopt;
    }
};

}  // namespace cudiag
