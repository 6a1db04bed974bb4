#include <nlohmann/json.hpp>

#include <algorithm>
#include <utility>

#include "report/json/parts.hpp"
#include "support/system/files.hpp"

namespace cudiag {
namespace {

using Json = nlohmann::json;

// False if the JSON is not of the value's type, or if an entry of a list is not.
template <typename Value>
bool read(const Json& json, Value& value);

// Without these a report would say less of what failed, and nobody would know.
bool is_vital(std::string_view key) {
    constexpr auto keys = std::to_array<std::string_view>(
        {"findings", "cause", "summary", "origin", "facts", "evidence", "fixes", "consequences", "processes", "notes"});
    return std::ranges::find(keys, key) != keys.end();
}

const Json* member(const Json& object, std::string_view key) {
    const auto found = object.find(key);
    return found != object.end() && !found->is_null() ? &*found : nullptr;
}

struct MemberReader {
    void operator()(std::string_view key, auto& value, bool /*is_written*/ = true) const {
        const Json* json = member(object, key);
        if (json != nullptr && !read(*json, value) && is_vital(key)) throw UserError("a member has the wrong type");
    }

    const Json& object;
};

bool read_if(bool fits, const Json& json, auto& value) {
    if (fits) json.get_to(value);
    return fits;
}

template <typename Number>
bool read_integer(const Json& json, Number& number) {
    if (json.is_number_unsigned()) return read_if(std::in_range<Number>(json.get<std::uint64_t>()), json, number);
    return read_if(json.is_number_integer() && std::in_range<Number>(json.get<std::int64_t>()), json, number);
}

template <typename Enum>
bool read_name(const Json& json, Enum& value) {
    const auto names = json_names(value);
    const auto found = json.is_string() ? std::ranges::find(names, json.get<std::string_view>()) : names.end();
    if (found != names.end()) value = static_cast<Enum>(found - names.begin());
    return found != names.end();
}

bool read_fact(const Json& json, Fact& fact) {
    if (json.is_boolean()) return read(json, fact.emplace<bool>());
    if (json.is_string()) return read(json, fact.emplace<std::string>());
    if (json.is_array() && !json.empty() && json.front().is_object())
        return read(json, fact.emplace<std::vector<NamedBytes>>());
    if (json.is_array() && !json.empty() && json.front().is_number())
        return read(json, fact.emplace<std::vector<int>>());
    if (json.is_array()) return read(json, fact.emplace<std::vector<std::string>>());
    return read(json, fact.emplace<std::int64_t>());
}

template <typename Item>
bool read_list(const Json& json, std::vector<Item>& list) {
    if (!json.is_array()) return false;
    list = std::vector<Item>(json.size());
    std::size_t kept = 0;
    for (const Json& entry : json.get_ref<const Json::array_t&>()) kept += read(entry, list[kept]) ? 1U : 0U;
    while (list.size() > kept) list.pop_back();
    return kept == json.size();
}

template <typename Value>
bool read_object(const Json& json, Value& value) {
    if (!json.is_object()) return false;
    if constexpr (IsMap<Value>) {
        for (const auto& [name, entry] : json.get_ref<const Json::object_t&>()) {
            if (!read(entry, value[name])) value.erase(name);
        }
    } else {
        const MemberReader reader{json};
        visit_members(reader, value);
    }
    return true;
}

template <typename Value>
bool read(const Json& json, Value& value) {
    if constexpr (IsText<Value>) {
        return read_if(json.is_string(), json, value);
    } else if constexpr (Is<Value, bool>) {
        return read_if(json.is_boolean(), json, value);
    } else if constexpr (Is<Value, double>) {
        return read_if(json.is_number(), json, value);
    } else if constexpr (std::is_integral_v<Value>) {
        return read_integer(json, value);
    } else if constexpr (std::is_enum_v<Value>) {
        return read_name(json, value);
    } else if constexpr (IsOptional<Value>) {
        if (!read(json, value.emplace())) value.reset();
        return value.has_value();
    } else if constexpr (Is<Value, Fact>) {
        return read_fact(json, value);
    } else if constexpr (IsList<Value>) {
        return read_list(json, value);
    } else if constexpr (Is<Value, ListedLibrary>) {
        return read(json, value.path) || read_object(json, value);  // a stored report may give the path alone
    } else {
        return read_object(json, value);
    }
}

template <typename Value>
std::optional<Value> parsed(std::string_view text) {
    std::optional<Value> value;
    read(Json::parse(text, nullptr, false), value);
    return value;
}

// Each open bracket costs the parser a hundred bytes. It could check this itself, at half its speed.
bool is_too_deep(std::string_view text) {
    constexpr int deepest_nesting = 32;
    int depth = 0;
    bool is_in_string = false;
    for (std::size_t at = 0; at < text.size() && depth <= deepest_nesting; ++at) {
        const char letter = text[at];
        if (letter == '"') is_in_string = !is_in_string;
        if (letter == '\\') ++at;
        if (is_in_string) continue;
        if (letter == '[' || letter == '{') ++depth;
        if (letter == ']' || letter == '}') --depth;
    }
    return depth > deepest_nesting;
}

}  // namespace

Report report_from_json(std::string_view text) {
    if (is_too_deep(text)) throw UserError("it is not a cudiag report");
    const Json json = Json::parse(text, nullptr, false);
    if (json.is_discarded()) throw UserError("it is not whole JSON");
    const Json* schema = member(json, "schema");
    const Json* findings = member(json, "findings");
    if (schema == nullptr || !schema->is_number_integer() || findings == nullptr || !findings->is_array())
        throw UserError("it is not a cudiag report");
    if (schema->get<std::int64_t>() > Report::format) throw UserError("it was written by a newer cudiag");
    Report report;
    read(json, report);
    return report;
}

CellRequest cell_request_from_json(std::string_view text) {
    std::optional<CellRequest> request = parsed<CellRequest>(text);
    if (!request) throw UserError("the request is not a JSON object");
    std::erase_if(request->cell.sources, [](const CellSource& source) { return source.file.empty(); });
    return std::move(*request);
}

std::optional<Stay> stay_from_json(std::string_view text) {
    return is_too_deep(text) ? std::nullopt : parsed<Stay>(text);
}

std::optional<KernelSpec> kernel_spec_from_json(std::string_view text) { return parsed<KernelSpec>(text); }
std::optional<TestedGpu> tested_gpu_from_json(std::string_view text) { return parsed<TestedGpu>(text); }
std::optional<LaunchTimes> launch_times_from_json(std::string_view text) { return parsed<LaunchTimes>(text); }

}  // namespace cudiag
