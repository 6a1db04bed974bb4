#include "frameworks/inductor_source.hpp"

#include <algorithm>
#include <charconv>

#include "base/text.hpp"

namespace cudiag::shim {
namespace {

using Text = std::string_view;

// Removes the text up to `end`, and `end` itself, and returns the former.
Text take_until(Text& text, Text end) {
    const Text taken(text.data(), std::min(text.find(end), text.size()));
    text.remove_prefix(std::min(taken.size() + end.size(), text.size()));
    return taken;
}

bool take(Text& text, Text start) {
    if (!text.starts_with(start)) return false;
    text.remove_prefix(start.size());
    return true;
}

Text stripped(Text text, Text letters) {
    text.remove_prefix(std::min(text.find_first_not_of(letters), text.size()));
    text.remove_suffix(text.size() - (text.find_last_not_of(letters) + 1));
    return text;
}

struct Variable {
    enum Kind : std::uint8_t { other, number, pointer, axis, indices, is_negative, is_not_ignored };

    Text name;
    Kind kind = other;
    Quantity quantity;
    IndexCheck::Axis range;
    IndexCheck check{};
    Text subject;  // of a comparison
};

std::array<Variable, 128> variables;

class KernelReader {
public:
    // 'in_ptr0': '*i64', 'ks0': 'i64', 'XBLOCK': 'constexpr'
    void read_signature(Text signature) {
        for (std::uint8_t position = 0; !signature.empty() && position < variables.size() / 2;) {
            Variable parameter{.name = stripped(take_until(signature, ": "), "'")};
            const Text type = stripped(take_until(signature, ", "), "'");
            if (type == "constexpr") continue;
            if (parameter.name.starts_with("in_ptr") && (type == "*i64" || type == "*i32")) {
                parameter.kind = Variable::pointer;
                parameter.check = {.parameter = position, .is_wide = type == "*i64"};
            } else if (type == "i64" || type == "i32") {
                parameter.kind = Variable::number;
                parameter.quantity = {position, type == "i64" ? Quantity::int64 : Quantity::int32};
            }
            define(parameter);
            ++position;
        }
    }

    void read_assignment(Text name, Text value) {
        Variable variable = evaluate(value);
        variable.name = name;
        define(variable);
    }

    // ((0 <= tmp4) & (tmp4 < 8)) | ~(xmask), "index out of bounds: 0 <= tmp4 < 8")
    bool read_assertion(Text text, IndexCheck& check) const {
        Text condition = take_until(text, "\"index out of bounds: 0 <= ");
        take_until(condition, "~");
        const Variable subject = find(take_until(text, " < "));
        check = subject.check;
        check.limit = quantity(take_until(text, "\""));
        return subject.kind == Variable::indices && check.limit.kind != Quantity::unknown &&
               !contains(condition, "tmp");
    }

private:
    // A later one of the same name hides an earlier one.
    void define(const Variable& variable) {
        const bool matters = variable.kind != Variable::other || find(variable.name).kind != Variable::other;
        if (matters && count_ < variables.size()) variables[count_++] = variable;
    }

    Variable find(Text name) const {
        for (std::size_t at = count_; at-- > 0;) {
            if (variables[at].name == name) return variables[at];
        }
        return {};
    }

    Quantity quantity(Text text) const {
        std::int32_t value = 0;
        const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
        if (error == std::errc() && end == text.end()) return {value, Quantity::constant};
        const Variable named = find(text);
        return named.kind == Variable::number ? named.quantity : Quantity{};
    }

    Variable evaluate(Text text) const {
        if (take(text, "tl.load(")) return load(text);
        if (take(text, "tl.where(")) return choice(text);
        if (take(text, "tl.broadcast_to(")) return find(take_until(text, ","));
        if (text.ends_with(".to(tl.int64)")) return find(take_until(text, "."));
        if (take(text, "tl.full(")) {
            take_until(text, "], ");
            text = take_until(text, ",");
        }
        if (const Quantity known = quantity(text); known.kind != Quantity::unknown)
            return {.kind = Variable::number, .quantity = known};
        if (text.ends_with(" < 0")) return {.kind = Variable::is_negative, .subject = take_until(text, " ")};
        if (!contains(text, " != ")) return axis(text);
        const Text subject = take_until(text, " != ");
        return {.kind = Variable::is_not_ignored, .quantity = quantity(text), .subject = subject};
    }

    // xindex, xindex // 32, (xindex % 32) or ((xindex // 32) % 4)
    Variable axis(Text text) const {
        Text divided = stripped(take_until(text, " % "), "()");
        Text index = take_until(divided, " // ");
        if (!index.ends_with("index")) return {};
        index.remove_suffix(Text("index").size());
        Variable variable{.kind = Variable::axis};
        for (const Variable& one : std::span(variables).first(count_)) {
            if (Text rest = one.name; take(rest, index) && rest == "numel") variable.range.length = one.quantity;
        }
        variable.range.divisor = quantity(divided.empty() ? "1" : divided);
        variable.range.modulus = text.empty() ? variable.range.length : quantity(stripped(text, "()"));
        const auto& [length, divisor, modulus, stride] = variable.range;
        const bool is_known =
            length.kind != Quantity::unknown && divisor.kind != Quantity::unknown && modulus.kind != Quantity::unknown;
        return is_known ? variable : Variable{};
    }

    // in_ptr0 + (1 + x0 + 4*x1), xmask, eviction_policy='evict_last')
    Variable load(Text text) const {
        Variable loaded = find(take_until(text, " + ("));
        Text sum = take_until(text, ")");
        const bool is_plain = !contains(text, "tmp") && (text.starts_with(',') || text.starts_with(')'));
        if (loaded.kind != Variable::pointer || !is_plain) return {};
        IndexCheck& check = loaded.check;
        while (!sum.empty()) {
            Text term = take_until(sum, " + ");
            if (const Quantity fixed = quantity(term); fixed.kind == Quantity::constant) {
                check.offset = fixed.value;
                continue;
            }
            const Quantity stride = quantity(contains(term, "*") ? take_until(term, "*") : "1");
            const Variable step = find(term);
            if (step.kind != Variable::axis || stride.kind == Quantity::unknown ||
                check.axis_count == check.axes.size())
                return {};
            check.axes[check.axis_count] = step.range;
            check.axes[check.axis_count++].stride = stride;
        }
        loaded.kind = Variable::indices;
        return loaded;
    }

    // Inductor adds the size to a negative index, and a loss puts 0 in the place of a label that it ignores.
    Variable choice(Text text) const {
        const Variable condition = find(take_until(text, ", "));
        const Text if_true = take_until(text, ", "), if_false = take_until(text, ")");
        Variable chosen = find(condition.subject);
        if (chosen.kind != Variable::indices) return {};
        if (condition.kind == Variable::is_negative && if_false == condition.subject) {
            chosen.check.wraps = true;
            return chosen;
        }
        const bool ignores = condition.kind == Variable::is_not_ignored && if_true == condition.subject &&
                             condition.quantity.kind == Quantity::constant && !chosen.check.has_ignored;
        chosen.check.has_ignored = true;
        chosen.check.ignored = condition.quantity.value;
        return ignores ? chosen : Variable{};
    }

    std::size_t count_ = 0;
};

// A short loop is written out, with a check in each turn.
bool takes_as_next_turn(IndexCheck& first, const IndexCheck& next) {
    const std::int64_t distance = std::int64_t{next.offset} - first.offset;
    if (first.parameter != next.parameter || first.limit != next.limit || first.axes != next.axes || distance <= 0)
        return false;
    if (first.repeats == 0) first.step = static_cast<std::int32_t>(distance);
    const bool is_next = distance == std::int64_t{first.step} * (first.repeats + 1);
    if (is_next) ++first.repeats;
    return is_next;
}

}  // namespace

std::size_t find_index_checks(Text file, Text kernel, std::span<IndexCheck> checks) {
    Text definition;
    while (!file.empty() && definition.empty()) {
        take_until(file, " = async_compile.triton('");
        if (take(file, kernel) && file.starts_with('\'')) definition = take_until(file, "\n''', ");
    }
    take_until(definition, "'signature': {");
    const Text signature = take_until(definition, "}");
    // Releases that leave constants out of the signature also drop parameters without saying so there.
    if (!contains(signature, "'constexpr'") || !contains(definition, "tl.device_assert(")) return 0;
    KernelReader reader;
    reader.read_signature(signature);
    take_until(definition, "\ndef ");
    take_until(definition, kernel);
    std::size_t count = 0;
    while (!definition.empty()) {
        Text line = stripped(take_until(definition, "\n"), " ");
        if (line.starts_with("if ")) break;
        if (take(line, "tl.device_assert(")) {
            IndexCheck check{};
            const auto takes_it = [&](IndexCheck& earlier) { return takes_as_next_turn(earlier, check); };
            const bool is_new =
                reader.read_assertion(line, check) && std::ranges::none_of(checks.first(count), takes_it);
            if (is_new && count < checks.size()) checks[count++] = check;
        } else if (const Text name = take_until(line, " = "); !line.empty()) {
            reader.read_assignment(name, line);
        }
    }
    return count;
}

}  // namespace cudiag::shim
