#include "frameworks/pytorch_kernels.hpp"

#include <bit>

#include "arguments/signature.hpp"
#include "base/text.hpp"
#include "frameworks/inductor_kernels.hpp"
#include "frameworks/pytorch_arguments.hpp"

namespace cudiag::shim {
namespace {

struct Plan {
    std::uint8_t layout;  // from 1
    ValueType type;
    std::uint16_t wide_parameters;  // a bit for each number, or TensorInfo's index, of 64 bits
};

// A kernel of torch.compile has this in place of a Plan.
struct CompiledPlan {
    enum : std::uint8_t { unread = 0xfe, read } state;
    std::uint8_t count;
    std::uint16_t first;
};

bool is_wide(std::string_view type) {
    return type == "long" || type == "unsigned long" || type.ends_with("unsigned long>");
}

bool fits(std::string_view type, char letter) {
    if (letter == '?') return true;
    if (is_pointer_type(type)) return letter == 'p';
    if (type == "bool") return letter == 'b';
    const bool is_number = type == "int" || type == "unsigned int" || type == "long" || type == "unsigned long";
    return letter == (is_number ? 'n' : 's');
}

// The type that a text begins with, as in "long const*".
ValueType leading_type(std::string_view text) {
    constexpr auto names = std::to_array<std::string_view>(
        {"unsigned char", "int", "long", "c10::Half", "c10::BFloat16", "float", "double"});
    const auto* name = std::ranges::find_if(names, [&](std::string_view one) { return text.starts_with(one); });
    return name != names.end() ? static_cast<ValueType>(name - names.begin() + 1) : ValueType::unknown;
}

std::string_view after(std::string_view text, std::size_t position, std::size_t skipped) {
    text.remove_prefix(position != std::string_view::npos ? position + skipped : 0);
    return text;
}

// Older releases have one template argument fewer, and only 64-bit indices.
ValueType index_type_of_class(std::string_view closure, std::size_t arguments_with_index) {
    closure.remove_suffix(closure.size() - std::min(closure.size(), closure.find("::operator()")));
    const TrailingList list(closure);
    if (list.items().size() == arguments_with_index) return leading_type(list.items().back());
    return list.items().size() + 1 == arguments_with_index ? ValueType::int64 : ValueType::unknown;
}

ValueType type_of(const Layout& layout, std::span<const std::string_view> types) {
    if (layout.typed_by == always_int64) return ValueType::int64;
    if (layout.typed_by == in_gather_class) return index_type_of_class(types[1], 3);
    if (layout.typed_by == in_fill_class) return index_type_of_class(types[1], 2);
    if (layout.typed_by != in_lambda) {
        const std::string_view type = types[layout.typed_by];
        return leading_type(after(type, type.find('<'), 1));
    }
    constexpr std::string_view lambda = "{lambda(";
    for (std::string_view rest = types[1]; contains(rest, lambda);) {
        rest = after(rest, rest.find(lambda), lambda.size());
        if (leading_type(rest) >= ValueType::float16) return leading_type(rest);
    }
    return ValueType::unknown;
}

}  // namespace

std::uint32_t plan_value_scan(const char* mangled_name) {
    if (std::string_view(mangled_name).starts_with("triton_"))
        return std::bit_cast<std::uint32_t>(CompiledPlan{CompiledPlan::unread, 0, 0});
    const auto layout = std::ranges::find_if(kernel_layouts(), [&](const Layout& one) {
        return contains(mangled_name, one.name) && contains(mangled_name, one.operation);
    });
    if (layout == kernel_layouts().end()) return 0;
    const Signature signature(mangled_name);
    const auto types = signature.parameters();
    if (!std::ranges::equal(types, layout->parameters, fits)) return 0;
    Plan plan{static_cast<std::uint8_t>(layout - kernel_layouts().begin() + 1), type_of(*layout, types), 0};
    for (std::size_t index = 0; index < types.size(); ++index) {
        if (is_wide(types[index])) plan.wide_parameters |= static_cast<std::uint16_t>(1U << index);
    }
    return plan.type != ValueType::unknown ? std::bit_cast<std::uint32_t>(plan) : 0;
}

bool needs_source(std::uint32_t plan) { return std::bit_cast<CompiledPlan>(plan).state == CompiledPlan::unread; }

std::uint32_t plan_from_source(const char* name, record::Ref python_stack) {
    const auto [first, count] = read_compiled_checks(name, python_stack);
    return count != 0 ? std::bit_cast<std::uint32_t>(CompiledPlan{CompiledPlan::read, count, first}) : 0;
}

CheckedTensors find_checked_tensors(std::uint32_t packed, void* const* arguments, const record::LaunchShape& shape) {
    if (const auto compiled = std::bit_cast<CompiledPlan>(packed); compiled.state == CompiledPlan::read)
        return arguments != nullptr ? find_compiled_indices({compiled.first, compiled.count}, arguments)
                                    : CheckedTensors();
    CheckedTensors found;
    const auto plan = std::bit_cast<Plan>(packed);
    if (packed != 0 && arguments != nullptr)
        kernel_layouts()[plan.layout - 1U].read({arguments, plan.type, plan.wide_parameters, shape.grid[0]}, found);
    return found;
}

}  // namespace cudiag::shim
