#include "driver/inductor_expression.hpp"

#include <charconv>

#include "driver/backdoor_models.hpp"

namespace sim::inductor {
namespace {

Value unknown(const Element&) { return {}; }

Expression constant(std::int64_t value) {
    return [=](const Element&) { return value; };
}

struct Operator {
    std::string_view sign;
    int precedence;  // Python's
    Value (*apply)(std::int64_t, std::int64_t);
};

template <typename Function>
Value plainly(std::int64_t left, std::int64_t right) {
    return Function()(left, right);
}

template <typename Function>
Value wrapping(std::int64_t left, std::int64_t right) {
    return static_cast<std::int64_t>(Function()(static_cast<std::uint64_t>(left), static_cast<std::uint64_t>(right)));
}

// Triton divides as C does.
template <typename Function>
Value dividing(std::int64_t left, std::int64_t right) {
    return right > 0 ? Value(Function()(left, right)) : std::nullopt;
}

constexpr auto operators = std::to_array<Operator>({
    {"<=", 1, plainly<std::less_equal<>>},
    {">=", 1, plainly<std::greater_equal<>>},
    {"==", 1, plainly<std::equal_to<>>},
    {"!=", 1, plainly<std::not_equal_to<>>},
    {"<", 1, plainly<std::less<>>},
    {">", 1, plainly<std::greater<>>},
    {"|", 2, plainly<std::bit_or<>>},
    {"&", 3, plainly<std::bit_and<>>},
    {"+", 4, wrapping<std::plus<>>},
    {"-", 4, wrapping<std::minus<>>},
    {"*", 5, wrapping<std::multiplies<>>},
    {"//", 5, dividing<std::divides<>>},
    {"%", 5, dividing<std::modulus<>>},
});

Expression applied(Value (*apply)(std::int64_t, std::int64_t), Expression left, Expression right) {
    return [apply, left = std::move(left), right = std::move(right)](const Element& element) -> Value {
        const Value first = left(element);
        const Value second = first ? right(element) : std::nullopt;
        return second ? apply(*first, *second) : std::nullopt;
    };
}

Expression chosen(Expression condition, Expression yes, Expression no) {
    return [condition = std::move(condition), yes = std::move(yes), no = std::move(no)](const Element& element) {
        const Value truth = condition(element);
        return truth ? (*truth != 0 ? yes : no)(element) : std::nullopt;
    };
}

Expression loaded(Table table, Expression index) {
    return [table, index = std::move(index)](const Element& element) -> Value {
        const Value at = index(element);
        if (!at) return {};
        const CUdeviceptr address = element.call.pointer(table.parameter) + static_cast<std::size_t>(*at) * table.width;
        const std::byte* bytes = all_trusted_bytes(address, table.width);
        if (bytes == nullptr) return {};
        if (table.width == sizeof(std::int32_t)) return *reinterpret_cast<const std::int32_t*>(bytes);
        return *reinterpret_cast<const std::int64_t*>(bytes);
    };
}

struct NotUnderstood {};

class Parser {
public:
    Parser(std::string_view text, const Names& names) : rest_(text), names_(names) {}

    Expression argument() {
        Expression result = expression(0);
        if (!rest_.empty() && rest_.front() != ',' && rest_.front() != ')') throw NotUnderstood();
        return result;
    }

private:
    bool take(std::string_view token) {
        rest_.remove_prefix(std::min(rest_.find_first_not_of(' '), rest_.size()));
        if (!rest_.starts_with(token)) return false;
        rest_.remove_prefix(token.size());
        return true;
    }

    std::string word() {
        take("");
        const auto end = std::ranges::find_if(rest_, [](char c) { return std::isalnum(c) == 0 && c != '_'; });
        std::string taken(rest_.begin(), end);
        rest_.remove_prefix(taken.size());
        return taken;
    }

    // Up to and with `closing`, outside any brackets.
    void skip_past(char closing) {
        for (int depth = 0; !rest_.empty();) {
            const char next = rest_.front();
            rest_.remove_prefix(1);
            if (depth == 0 && next == closing) return;
            if (next == '(' || next == '[') ++depth;
            if (next == ')' || next == ']') --depth;
        }
        throw NotUnderstood();
    }

    Expression next_argument() {
        skip_past(',');
        return argument();
    }

    Expression closed(Expression result) {
        skip_past(')');
        return result;
    }

    Expression expression(int least_precedence) {
        Expression left = operand();
        while (take(".to(tl.int64)") || take(".to(tl.int32)")) continue;
        for (;;) {
            const auto* found = std::ranges::find_if(
                operators, [&](const Operator& one) { return one.precedence > least_precedence && take(one.sign); });
            if (found == operators.end()) return left;
            left = applied(found->apply, left, expression(found->precedence));
        }
    }

    Expression load() {
        const auto table = names_.tables.find(word());
        if (table == names_.tables.end() || !take("+")) throw NotUnderstood();
        Expression value = loaded(table->second, argument());
        if (take(", None") || !rest_.starts_with(',')) return value;
        return chosen(next_argument(), value, unknown);
    }

    Expression operand() {
        if (take("(")) return closed(argument());
        if (take("~")) return applied(plainly<std::equal_to<>>, operand(), constant(0));  // only masks are inverted
        if (take("-")) return applied(wrapping<std::minus<>>, constant(0), operand());
        if (take("tl.load(")) return closed(load());
        if (take("tl.broadcast_to(")) return closed(argument());
        if (take("tl.full(")) {
            Expression value = next_argument();
            if (!take(", tl.int")) throw NotUnderstood();
            return closed(value);
        }
        if (take("tl.where(")) {
            const Expression condition = argument(), yes = next_argument(), no = next_argument();
            return closed(chosen(condition, yes, no));
        }
        const std::string name = word();
        if (names_.values.contains(name)) return names_.values.at(name);
        if (name == "True") return constant(1);
        std::int64_t number = 0;
        const char* end = name.data() + name.size();
        if (name.empty() || std::from_chars(name.data(), end, number).ptr != end) throw NotUnderstood();
        return constant(number);
    }

    std::string_view rest_;
    const Names& names_;
};

}  // namespace

// Shared, so that a name's every use does not copy its whole tree.
Expression parse(std::string_view text, const Names& names) {
    try {
        const auto parsed = std::make_shared<Expression>(Parser(text, names).argument());
        return [parsed](const Element& element) { return (*parsed)(element); };
    } catch (const NotUnderstood&) {
        return unknown;
    }
}

}  // namespace sim::inductor
