#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "report/dates/dates.hpp"
#include "report/json/parts.hpp"
#include "support/text/letters.hpp"

namespace cudiag {
namespace {

using OrderedJson = nlohmann::ordered_json;

template <typename Value>
OrderedJson json_of(const Value& value);

struct MemberWriter {
    template <typename Value>
    void operator()(const char* key, const Value& value) const {
        OrderedJson json = json_of(value);
        if constexpr (IsOptional<Value>) {
            if (!value) return;
        } else if constexpr (IsText<Value> || std::is_arithmetic_v<Value>) {
            if (value == Value{}) return;
        } else if (json.empty()) {
            return;
        }
        object[key] = std::move(json);
    }

    void operator()(const char* key, const auto& value, bool is_written) const {
        if (is_written) object[key] = json_of(value);
    }

    OrderedJson& object;
};

template <typename Value>
OrderedJson json_of(const Value& value) {
    if constexpr (IsText<Value> || std::is_arithmetic_v<Value>) {
        return value;
    } else if constexpr (std::is_enum_v<Value>) {
        return std::string(json_names(value).at(static_cast<std::size_t>(value)));
    } else if constexpr (IsOptional<Value>) {
        return value ? json_of(*value) : OrderedJson();
    } else if constexpr (Is<Value, Fact>) {
        return std::visit([](const auto& held) { return json_of(held); }, value);
    } else if constexpr (IsList<Value>) {
        OrderedJson list = OrderedJson::array();
        for (const auto& entry : value) list.push_back(json_of(entry));
        return list;
    } else {
        OrderedJson object = OrderedJson::object();
        if constexpr (IsMap<Value>) {
            for (const auto& [name, entry] : value) object[name] = json_of(entry);
        } else {
            const MemberWriter writer{object};
            visit_members(writer, value);
        }
        return object;
    }
}

std::string text_of(const OrderedJson& json, Layout layout = Layout::indented) {
    std::string text =
        json.dump(layout == Layout::compact ? -1 : 2, ' ', false, OrderedJson::error_handler_t::replace) + "\n";
    // JSON itself escapes only the controls below this one.
    constexpr char32_t delete_letter = 0x7f;
    if (std::ranges::none_of(text, [](unsigned char byte) { return byte >= delete_letter; })) return text;
    std::string escaped;
    for (std::string_view rest = text; !rest.empty();) {
        const char32_t letter = take_letter(rest).value_or(replacement_letter);
        if (letter >= delete_letter && is_control(letter)) {
            escaped += fmt::format("\\u{:04x}", std::uint32_t{letter});
        } else {
            append_letter(escaped, letter);
        }
    }
    return escaped;
}

}  // namespace

std::string to_json(const Report& report, Layout layout) {
    OrderedJson json = json_of(report);
    if (const std::optional<Period> period = period_of(report)) json["date"] = date_for_scripts(period->first_ms);
    return text_of(json, layout);
}

std::string to_json(const History& history) { return text_of(json_of(history)); }
std::string to_json(const Stay& stay) { return text_of(json_of(stay), Layout::compact); }
std::string to_json(const ArchListing& listing) { return text_of(json_of(listing)); }
std::string to_json(const CellAnswer& answer) { return text_of(json_of(answer)); }
std::string to_json(const KernelSpec& kernel) { return text_of(json_of(kernel)); }
std::string to_json(const TestedGpu& gpu) { return text_of(json_of(gpu), Layout::compact); }
std::string to_json(const LaunchTimes& times) { return text_of(json_of(times), Layout::compact); }

}  // namespace cudiag
