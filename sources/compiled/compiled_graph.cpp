#include "sources/compiled/compiled_graph.hpp"

#include <algorithm>

#include "support/text/pattern.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

constexpr int longest_detour = 8;  // of views and casts, from an operation back to its input

// These compute nothing, or only make a constant.
bool is_view(const std::string& operation) {
    static const Pattern views(
        "reshape|view|_unsafe_view|permute|expand|slice|select|squeeze|unsqueeze|alias|as_strided|"
        "t|transpose|split|split_with_sizes|convert_element_type|clone|full|scalar_tensor|iota");
    return views.is_all_of(operation);
}

std::vector<std::string> words_of(std::string_view text) {
    static const Pattern word(R"(\b[A-Za-z_]\w*)");
    std::vector<std::string> words;
    word.for_each(text, [&](const Pattern::Groups& found) { words.emplace_back(found[0]); });
    return words;
}

// At the commas that no bracket holds.
std::vector<std::string> arguments_in(std::string_view list) {
    std::vector<std::string> arguments(1);
    int depth = 0;
    for (const char letter : list) {
        depth += static_cast<int>(letter == '(' || letter == '[') - static_cast<int>(letter == ')' || letter == ']');
        if (depth < 0) break;
        if (letter == ',' && depth == 0) {
            arguments.emplace_back();
        } else if (letter != ' ' && letter != '%') {
            arguments.back() += letter;
        }
    }
    return arguments;
}

// One line of the comment above a kernel: %embedding : Tensor "f32[3, 32]..." = call_function[target=...](args = (...
struct FragmentNode {
    std::string name, operation;  // no operation for an input
    std::vector<std::string> sizes, arguments;
};

using Fragment = std::vector<FragmentNode>;

Fragment fragment_above(const std::vector<std::string>& lines, std::size_t definition) {
    static const Pattern name(R"(^#\s+%(\w+) : )"), sizes(R"(^[^=]*?"\w+\[([^\]]*))");
    static const Pattern operation(R"(target=torch\.ops\.\w+\.(\w+))"), arguments(R"(\(args = \((.*))");
    Fragment fragment;
    for (std::size_t at = definition; at > 0 && lines[at - 1].starts_with("#   "); --at) {
        const std::string& line = lines[at - 1];
        if (!name.is_in(line)) continue;
        fragment.push_back({name.capture_in(line), operation.capture_in(line), arguments_in(sizes.capture_in(line)),
                            arguments_in(arguments.capture_in(line))});
    }
    std::ranges::reverse(fragment);
    return fragment;
}

const FragmentNode* find(const Fragment& fragment, const std::string& name) {
    const auto found = std::ranges::find(fragment, name, &FragmentNode::name);
    return found != fragment.end() ? &*found : nullptr;
}

// What an operation looks up, and by what.
struct LookUp {
    std::string table, indices;
    std::int64_t dimension = 0;
};

std::optional<LookUp> look_up_of(const FragmentNode& node) {
    const std::vector<std::string>& given = node.arguments;
    if (node.operation == "embedding" && given.size() > 1) return LookUp{given[0], given[1]};
    if ((node.operation == "gather" || node.operation.starts_with("scatter")) && given.size() > 2)
        return LookUp{given[0], given[2], parse_integer(given[1]).value_or(0)};
    if ((node.operation != "index" && !node.operation.starts_with("index_put")) || given.size() < 2 || given[1].empty())
        return std::nullopt;
    const std::vector<std::string> list = arguments_in(given[1].substr(1));
    const auto is_tensor = [](const std::string& one) { return one != "None"; };
    if (std::ranges::count_if(list, is_tensor) != 1) return LookUp{};
    const auto tensor = std::ranges::find_if(list, is_tensor);
    return LookUp{given[0], *tensor, tensor - list.begin()};
}

// A loss is a gather, by labels of which it has replaced the ignored ones.
void describe(const LookUp& look_up, const Fragment& fragment, const std::vector<std::string>& parameters,
              bool has_loss, FusedOperation& operation) {
    operation.checks_indices = true;
    if (const FragmentNode* table = find(fragment, look_up.table)) {
        const auto rank = std::ssize(table->sizes);
        const std::int64_t dimension = look_up.dimension < 0 ? look_up.dimension + rank : look_up.dimension;
        if (dimension >= 0 && dimension < rank)
            operation.indexed = parse_integer(table->sizes[static_cast<std::size_t>(dimension)]);
    }
    const FragmentNode* source = find(fragment, look_up.indices);
    for (int step = 0; source != nullptr && !source->operation.empty() && step < longest_detour; ++step) {
        const bool replaces_some = source->operation == "where" && source->arguments.size() > 1;
        if (replaces_some && has_loss && operation.name == "gather") operation.name = "nll_loss_forward";
        if (!replaces_some && !is_view(source->operation)) return;
        source = find(fragment, source->arguments[replaces_some ? 1 : 0]);
    }
    const auto parameter = source != nullptr ? std::ranges::find(parameters, source->name) : parameters.end();
    if (parameter != parameters.end()) operation.index_parameter = static_cast<int>(parameter - parameters.begin());
}

}  // namespace

CompiledGraph::CompiledGraph(std::string_view code, std::string_view listing) : lines_(split(code, '\n')) {
    static const RE2 place(R"(File: (.+):(\d{1,7}) in ([^,]*), code: (.*))", RE2::Latin1);
    static const RE2 node(R"(^\s+(\w+)(?:: "[^"]*")? = torch\.ops\.\w+\.(\w+)[\w.]*\(([^;]*))", RE2::Latin1);
    std::optional<Frame> current;
    for (const std::string& line : split(listing, '\n')) {
        if (Frame frame; trim(line).starts_with('#')) {
            const bool is_known =
                RE2::PartialMatch(line, place, &frame.file, &frame.line, &frame.function, &frame.source);
            current = is_known ? std::optional(frame) : std::nullopt;
        } else if (Node one{.place = current};
                   RE2::PartialMatch(line, node, &one.name, &one.operation, &one.arguments)) {
            positions_[one.name] = nodes_.size();
            nodes_.push_back(std::move(one));
        }
    }
}

std::vector<FusedOperation> CompiledGraph::operations_at(int line) const {
    static const Pattern kernel(R"(^\s*(\w+)\.run\()"),
        other(R"((?:extern_kernels|torch\.ops\.\w+)\.(?:bias_)?(\w+)[\w.]*\()");
    const auto at = static_cast<std::size_t>(line) - 1;
    if (at >= lines_.size()) return {};
    if (kernel.is_in(lines_[at])) return operations_of_kernel(kernel.capture_in(lines_[at]), at);
    const std::string operation = other.capture_in(lines_[at]);
    if (operation.empty()) return {};
    return {{.name = operation, .place = place_by_inputs(operation, lines_[at])}};
}

// Inductor writes a kernel once however often it is used, and its comment describes the first use.
std::vector<FusedOperation> CompiledGraph::operations_of_kernel(const std::string& kernel, std::size_t call) const {
    const auto first_with = [&](const std::string& start) {
        const auto found =
            std::ranges::find_if(lines_, [&](const auto& line) { return trim(line).starts_with(start); });
        return static_cast<std::size_t>(found - lines_.begin());
    };
    const std::size_t definition = first_with(kernel + " = async_compile."), first_call = first_with(kernel + ".run(");
    if (definition == lines_.size() || first_call == lines_.size()) return {};
    const Fragment fragment = fragment_above(lines_, definition);
    const auto parameters = arguments_in(lines_[first_call].substr(lines_[first_call].find('(') + 1));
    std::vector<FusedOperation> operations;
    for (const FragmentNode& node : fragment) {
        if (node.operation.empty()) continue;
        const Node* listed = node_named(node.name);
        FusedOperation& operation = operations.emplace_back(FusedOperation{.name = node.operation});
        if (call != first_call) {
            operation.place = place_by_inputs(node.operation, lines_[call]);
        } else if (listed != nullptr) {
            operation.place = listed->place;
        }
        if (const auto look_up = look_up_of(node))
            describe(*look_up, fragment, parameters, contains(kernel, "nll_loss"), operation);
    }
    const auto is_mere_view = [](const FusedOperation& one) { return is_view(one.name); };
    if (!std::ranges::all_of(operations, is_mere_view)) std::erase_if(operations, is_mere_view);
    return operations;
}

// Of the nodes with this operation, those that take the most of the call's arguments must agree.
std::optional<Frame> CompiledGraph::place_by_inputs(const std::string& operation, const std::string& call) const {
    const std::vector<std::string> words = words_of(call);
    const auto is_input = [&](const std::string& word) {
        return word != "None" && word != "True" && word != "False" && std::ranges::count(words, word) != 0;
    };
    std::ptrdiff_t most = -1;
    std::optional<Frame> place;
    for (const Node& node : nodes_) {
        // A product with a bias may be run as one without.
        if (node.operation != operation && (operation != "mm" || node.operation != "addmm")) continue;
        const std::ptrdiff_t shared = std::ranges::count_if(inputs_of(node.arguments, longest_detour), is_input);
        const bool agrees = place && node.place && place->file == node.place->file && place->line == node.place->line;
        if (shared == most && !agrees) place.reset();
        if (shared > most) place = node.place;
        most = std::max(most, shared);
    }
    return place;
}

// NOLINTNEXTLINE(misc-no-recursion): to a bounded depth
std::vector<std::string> CompiledGraph::inputs_of(const std::string& arguments, int depth) const {
    static const Pattern graph_input(R"((?:primals|tangents)_\d+|arg\d+_\d+)");
    std::vector<std::string> inputs;
    for (const std::string& word : words_of(arguments)) {
        const Node* node = node_named(word);
        if (node == nullptr && graph_input.is_all_of(word)) inputs.push_back(word);
        if (node == nullptr || depth == 0 || !is_view(node->operation)) continue;
        std::ranges::move(inputs_of(arguments_in(node->arguments)[0], depth - 1), std::back_inserter(inputs));
    }
    return inputs;
}

const CompiledGraph::Node* CompiledGraph::node_named(const std::string& name) const {
    return positions_.contains(name) ? &nodes_[positions_.at(name)] : nullptr;
}

}  // namespace cudiag
