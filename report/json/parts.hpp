// Walking through a report, or any value in it, as its JSON would be walked.
#pragma once

#include <string>
#include <variant>

#include "report/json/members.hpp"

namespace cudiag {

template <typename Value>
concept IsText = Is<Value, std::string>;
template <typename Value>
concept IsOptional = Is<Value, std::optional<typename Value::value_type>>;
template <typename Value>
concept IsList = Is<Value, std::vector<typename Value::value_type>>;
template <typename Value>
concept IsMap = Is<Value, std::map<std::string, typename Value::mapped_type>>;

// Calls visit(key, part) for what lies directly in `whole`. What has no key of its own has that of the whole.
template <typename Whole>
void for_each_part(std::string_view key, Whole& whole, const auto& visit) {
    if constexpr (IsOptional<Whole>) {
        if (whole) visit(key, *whole);
    } else if constexpr (Is<Whole, Fact>) {
        std::visit([&](auto& part) { visit(key, part); }, whole);
    } else if constexpr (IsList<Whole>) {
        for (auto& part : whole) visit(key, part);
    } else if constexpr (IsMap<Whole>) {
        for (auto& [name, part] : whole) visit(name, part);
    } else if constexpr (std::is_class_v<Whole> && !IsText<Whole>) {
        const auto visit_member = [&](std::string_view name, auto& part, bool = true) { visit(name, part); };
        visit_members(visit_member, whole);
    }
}

// Calls visit(key, text) for every string, at any depth.
template <typename Whole>
void for_each_string(Whole& whole, const auto& visit, std::string_view key = {}) {
    if constexpr (IsText<Whole>) visit(key, whole);
    for_each_part(key, whole, [&](std::string_view name, auto& part) { for_each_string(part, visit, name); });
}

}  // namespace cudiag
