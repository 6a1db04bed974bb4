#include "sources/binary/declared_types.hpp"

#include <dwarf.h>
#include <fmt/format.h>

#include "support/text/text.hpp"

namespace cudiag {
namespace {

constexpr int deepest = 24;
constexpr std::size_t most_steps = 2000;
constexpr std::uint64_t most_elements = 64;

std::string name_of(Dwarf_Die* die) {
    const char* name = dwarf_diename(die);
    return name != nullptr ? name : "";
}

std::optional<Dwarf_Die> referred_by(Dwarf_Die* die, unsigned name) {
    Dwarf_Attribute attribute;
    Dwarf_Die found;
    return dwarf_formref_die(dwarf_attr_integrate(die, name, &attribute), &found) != nullptr ? std::optional(found)
                                                                                             : std::nullopt;
}

// Without typedefs and qualifiers. Nothing for void.
std::optional<Dwarf_Die> type_of(Dwarf_Die* die) {
    std::optional<Dwarf_Die> type = referred_by(die, DW_AT_type);
    return type && dwarf_peel_type(&*type, &*type) == 0 ? type : std::nullopt;
}

std::uint64_t size_of(Dwarf_Die* type) {
    Dwarf_Word size = 0;
    return dwarf_aggregate_size(type, &size) == 0 ? size : 0;
}

std::optional<Dwarf_Word> number_in(Dwarf_Die* die, unsigned name) {
    Dwarf_Attribute attribute;
    Dwarf_Word value = 0;
    return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) == 0 ? std::optional(value) : std::nullopt;
}

std::vector<Dwarf_Die> children_of(Dwarf_Die* parent) {
    std::vector<Dwarf_Die> children;
    Dwarf_Die die;
    for (int more = dwarf_child(parent, &die); more == 0; more = dwarf_siblingof(&die, &die)) children.push_back(die);
    return children;
}

ScalarType::Kind kind_of(Dwarf_Die* number) {
    using enum ScalarType::Kind;
    switch (number_in(number, DW_AT_encoding).value_or(DW_ATE_signed)) {
        case DW_ATE_float: return real;
        case DW_ATE_boolean: return boolean;
        case DW_ATE_unsigned:
        case DW_ATE_unsigned_char: return natural;
        default: return integer;
    }
}

// nvcc hands a lambda over as a struct of its own, whose members f1, f2, ... are the captures.
bool is_lambda(const std::string& type) {
    return type.starts_with("__nv_dl_wrapper") || type.starts_with("__nv_hdl_wrapper");
}

// These hold the host's addresses by design.
bool is_bookkeeping(const std::string& name) {
    return name.starts_with("_vptr") || contains_any(name, {"__shared_count", "SharedAllocation", "ViewTracker"});
}

class Flattener {
public:
    explicit Flattener(DeclaredParameter& parameter) : parameter_(parameter) {}

    // NOLINTBEGIN(misc-no-recursion): structs hold structs
    void add(Dwarf_Die type, Field field, int depth) {
        const int tag = dwarf_tag(&type);
        field.size = size_of(&type);
        const bool is_pointer = tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type;
        ++steps_;
        // A class with no size is described in another file.
        if (depth > deepest || steps_ > most_steps || (field.size == 0 && !is_pointer)) {
            parameter_.is_whole = false;
        } else if (is_pointer) {
            add_pointer(type, std::move(field));
        } else if (tag == DW_TAG_base_type || tag == DW_TAG_enumeration_type) {
            field.number = kind_of(&type);
            parameter_.fields.push_back(std::move(field));
        } else if (tag == DW_TAG_array_type) {
            add_elements(type, field, depth);
        } else if (tag == DW_TAG_structure_type || tag == DW_TAG_class_type) {
            add_members(type, field, depth);
        } else {
            field.is_opaque = true;
            parameter_.fields.push_back(std::move(field));
        }
    }

private:
    void add_pointer(Dwarf_Die type, Field field) {
        std::optional<Dwarf_Die> target = type_of(&type);
        if (target && dwarf_tag(&*target) == DW_TAG_subroutine_type) return;
        std::string stars = "*";
        std::optional<Dwarf_Die> last = target;
        for (; last && dwarf_tag(&*last) == DW_TAG_pointer_type && stars.size() < deepest; stars += '*')
            last = type_of(&*last);
        const std::string name = last ? name_of(&*last) : "void";
        field.type = name.empty() ? "" : name + stars;
        field.size = sizeof(void*);
        field.element_bytes = target ? size_of(&*target) : 0;
        parameter_.fields.push_back(std::move(field));
    }

    void add_elements(Dwarf_Die array, const Field& whole, int depth) {
        std::optional<Dwarf_Die> element = type_of(&array);
        const std::uint64_t size = element ? size_of(&*element) : 0;
        if (!element || size == 0 || dwarf_tag(&*element) == DW_TAG_base_type) return;
        for (std::uint64_t index = 0; index < std::min(whole.size / size, most_elements); ++index) {
            Field part = whole;
            part.path += fmt::format("[{}]", index);
            part.offset += index * size;
            add(*element, std::move(part), depth + 1);
        }
    }

    void add_members(Dwarf_Die type, const Field& whole, int depth) {
        const std::string type_name = name_of(&type);
        if (is_bookkeeping(type_name)) return;
        for (Dwarf_Die& member : children_of(&type)) {
            const bool is_part = dwarf_tag(&member) == DW_TAG_member || dwarf_tag(&member) == DW_TAG_inheritance;
            const auto offset = is_part ? number_in(&member, DW_AT_data_member_location) : std::nullopt;
            const auto member_type = offset ? type_of(&member) : std::nullopt;
            const std::string name = name_of(&member);
            if (!member_type || dwarf_hasattr(&member, DW_AT_bit_size) != 0 || is_bookkeeping(name)) continue;
            Field part = whole;
            part.offset += *offset;
            part.is_captured = is_lambda(type_name);
            if (part.is_captured && !name.starts_with('f')) continue;
            if (!name.empty()) part.path += part.is_captured ? ".capture" + name.substr(1) : "." + name;
            add(*member_type, std::move(part), depth + 1);
        }
    }
    // NOLINTEND(misc-no-recursion)

    DeclaredParameter& parameter_;
    std::size_t steps_ = 0;
};

DeclaredParameter parameter_from(Dwarf_Die* die) {
    DeclaredParameter parameter{.name = name_of(die)};
    std::optional<Dwarf_Die> type = type_of(die);
    if (type && dwarf_tag(&*type) == DW_TAG_reference_type) type = type_of(&*type);
    if (!type) return parameter;
    parameter.size = size_of(&*type);
    Flattener(parameter).add(*type, {}, 0);
    return parameter;
}

}  // namespace

std::vector<DeclaredParameter> parameters_of(Dwarf_Die* function) {
    // An inlined or specialised copy may lack some of them.
    Dwarf_Die declared = referred_by(function, DW_AT_abstract_origin).value_or(*function);
    std::vector<DeclaredParameter> parameters;
    for (Dwarf_Die& child : children_of(&declared)) {
        if (dwarf_tag(&child) == DW_TAG_formal_parameter) parameters.push_back(parameter_from(&child));
        if (dwarf_tag(&child) != DW_TAG_GNU_formal_parameter_pack) continue;
        for (Dwarf_Die& packed : children_of(&child)) parameters.push_back(parameter_from(&packed));
    }
    return parameters;
}

}  // namespace cudiag
