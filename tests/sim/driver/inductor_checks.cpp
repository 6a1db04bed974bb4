#include "driver/inductor_checks.hpp"

#include <elf.h>

#include <fstream>

#include "driver/data_checks.hpp"
#include "driver/inductor_expression.hpp"

namespace sim::inductor {
namespace {

struct Assertion {
    Expression holds;
    std::string place, message;
};

struct Source {
    std::string name;
    std::vector<std::string> parameters;
    std::vector<Expression> lengths;  // of its axes
    std::vector<Assertion> assertions;

    // Triton adds two scratch pointers.
    bool fits(const KernelCall& call) const {
        return call.name == name && call.parameters.size() == parameters.size() + 2;
    }
};

auto& sources = *new std::map<std::string, Source>;  // by path
auto& unchecked_kernels = *new std::set<std::string, std::less<>>;

std::string_view between(std::string_view text, std::string_view before, std::string_view after) {
    const std::size_t found = text.find(before);
    if (found == std::string_view::npos) return {};
    text.remove_prefix(found + before.size());
    return text.substr(0, text.find(after));
}

void read_signature(std::string_view signature, Source& source, Names& names) {
    for (const std::string& entry : split(std::string(signature), ',')) {
        const std::string name(between(entry, "'", "'"));
        const std::string_view type = between(entry, ": '", "'");
        if (type == "constexpr") continue;
        const std::size_t index = source.parameters.size();
        source.parameters.push_back(name);
        if (type == "*i64" || type == "*i32") names.tables[name] = {index, type == "*i64" ? 8U : 4U};
        if (type == "i64" || type == "i32")
            names.values[name] = [=](const Element& at) { return at.call.number(index); };
    }
}

// `xindex` runs up to `xnumel`, `r0_index` up to `r0_numel`, and so on.
void read_assignment(const std::string& name, std::string_view value, Source& source, Names& names) {
    constexpr std::string_view index = "index";
    const bool is_axis = name.ends_with(index) && name != "rindex";
    const std::string length = is_axis ? name.substr(0, name.size() - index.size()) + "numel" : "";
    if (!names.values.contains(length)) {
        names.values[name] = parse(value, names);
    } else if (!names.values.contains(name)) {
        names.values[name] = [axis = source.lengths.size()](const Element& at) { return at.position[axis]; };
        source.lengths.push_back(names.values.at(length));
    }
}

// Up to its first branch. A reduction's loop only steps along an axis.
Source read_source(const std::string& path) {
    Source source;
    Names names;
    std::ifstream file(path);
    int number = 0;
    for (std::string line; std::getline(file, line);) {
        ++number;
        const std::string_view text = std::string_view(line).substr(std::min(line.find_first_not_of(' '), line.size()));
        const std::size_t equals = text.find(" = ");
        if (source.name.empty()) {
            if (text.starts_with("triton_meta=")) read_signature(between(text, "'signature': {", "}"), source, names);
            if (text.starts_with("def ")) source.name = between(text, "def ", "(");
        } else if (text.starts_with("if ")) {
            break;
        } else if (text.starts_with("tl.device_assert(")) {
            source.assertions.push_back({parse(text.substr(text.find('(') + 1), names),
                                         path + ":" + std::to_string(number) + ": unknown",
                                         std::string(between(text, "\"", "\""))});
        } else if (equals != std::string_view::npos) {
            read_assignment(std::string(text.substr(0, equals)), text.substr(equals + 3), source, names);
        }
    }
    return source;
}

// A large kernel is sampled. Neighbouring elements mostly share an index, so little is missed.
Fault check(const Source& source, const KernelCall& call) {
    constexpr std::int64_t most_samples = 1 << 16;
    Element element{call, std::vector<std::int64_t>(source.lengths.size())};
    std::vector<std::int64_t> lengths;
    std::int64_t count = 1;
    for (const Expression& length : source.lengths) count *= lengths.emplace_back(length(element).value_or(0));
    for (std::int64_t sample = 0; sample < count; sample += count / most_samples + 1) {
        std::int64_t rest = sample;
        for (std::size_t axis = lengths.size(); axis-- > 0; rest /= lengths[axis])
            element.position[axis] = rest % lengths[axis];
        for (const Assertion& assertion : source.assertions) {
            if (assertion.holds(element) == 0)
                return {CUDA_ERROR_ASSERT, assertion_line(assertion.place, 0, assertion.message)};
        }
    }
    return {};
}

}  // namespace

// The path is among the texts for __assertfail(), so a kernel with no check has none.
void read_source_of(const char* bytes) {
    Elf64_Ehdr header;
    std::memcpy(&header, bytes, sizeof header);
    const std::string_view contents(bytes, header.e_shoff);
    const std::string name(between(contents, ".text.triton_", {"\0", 1}));
    if (name.empty()) return;
    if (contents.find("index out of bounds: ") == std::string_view::npos) unchecked_kernels.insert("triton_" + name);
    constexpr std::string_view ending(".py\0", 4);
    for (std::size_t end = contents.find(ending); end != std::string_view::npos; end = contents.find(ending, end + 1)) {
        const std::string path = bytes + contents.rfind('\0', end) + 1;
        if (path.starts_with('/') && !sources.contains(path)) sources[path] = read_source(path);
    }
}

// Each compiled graph numbers its kernels from 0, so one name may have several sources. All must object.
Fault check_indices(const KernelCall& call) {
    Fault fault;
    if (unchecked_kernels.contains(call.name)) return fault;
    for (const auto& [path, source] : sources) {
        if (!source.fits(call)) continue;
        fault = check(source, call);
        if (fault.status == CUDA_SUCCESS) break;
    }
    return fault;
}

bool is_input(const KernelCall& call, std::size_t offset) {
    if (unchecked_kernels.contains(call.name)) return false;
    bool is_known = false;
    for (const auto& [path, source] : sources) {
        if (!source.fits(call)) continue;
        const auto index = static_cast<std::size_t>(std::ranges::find(call.parameters, offset, &Parameter::offset) -
                                                    call.parameters.begin());
        is_known = index < source.parameters.size() && source.parameters[index].starts_with("in_ptr");
        if (!is_known) break;
    }
    return is_known;
}

}  // namespace sim::inductor
