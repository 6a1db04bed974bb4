#include "frameworks/module_trees.hpp"

#include <mutex>

#include "cpython/objects.hpp"
#include "record/writer.hpp"

namespace cudiag::shim {
namespace {

constexpr std::size_t most_modules = 8192, most_parents = 4096, deepest_module = 24;
constexpr std::string_view children_attribute = "_modules";

// Of a module that has children: the way from it to their entries.
struct Parent {
    AttributeFinder::Trail to_children;
    std::array<Sighting, 2> to_entries;
};

struct TreeNode {
    Word module, type;
    Word entry;  // in its parent's dictionary: the address of its name, which its own follows
    Word name, name_hash;
    std::uint16_t parent, way;  // in `nodes` and `parents`; 0 for an outermost module
    Ref layer;                  // once it has been needed
};

// Entries are only added, from index 1. When there is no room all are dropped, and `era` tells readers so.
std::array<TreeNode, most_modules> nodes;
std::array<Parent, most_parents> parents;
std::uint16_t node_count, parent_count;
constinit HashIndex<2 * most_modules> by_key;
std::size_t keys_added;
Word era;
SpinLock writing;

// In modules, which take about 10 microseconds each. A program that builds a model at each step loses 1% at most.
constexpr std::int64_t largest_allowance = 8 * most_modules;
std::int64_t allowance, allowance_ms;

enum Answer : Word { no = 1, yes };
enum Question : Word { is_module_type = 1, runs_outsider };

Word key_of(Word in_era, Word first, Word second) {
    return mix(quick_mix(quick_mix(in_era << 32 | process_generation, first), first), second);
}

void add_key(Word first, Word second, Word value) {
    by_key.insert(key_of(era, first, second), value);
    ++keys_added;
}

void drop_models() {
    increment(era);
    by_key.clear();
    node_count = parent_count = 0;
    keys_added = 0;
}

void remember_answer(Question question, Word subject, Answer answer) {
    const std::unique_lock guard(writing, std::try_to_lock);
    if (guard.owns_lock()) add_key(question, subject, answer);
}

// Visits modules in the order of named_modules(), which gives a shared one its first name.
class ModelReader {
public:
    ModelReader(const PythonLayout& layout, Word root) : layout_(layout), root_(root), first_(node_count + 1U) {}

    // False if it did not fit.
    bool add(TreeNode node, std::size_t depth) {  // NOLINT(misc-no-recursion): to a bounded depth
        if (by_key.find(key_of(era, root_, node.module)) >= first_) return true;
        if (node_count + 1U == most_modules || parent_count + 1U == most_parents) return false;
        --allowance;
        node.type = read_field<ChangingMemory>(node.module + layout_.object_type());
        const std::uint16_t own = ++node_count;
        nodes[own] = node;
        add_key(root_, node.module, own);
        const AttributeFinder::Trail trail = finder_.find(node.module, node.type);
        if (trail.back().value == 0 || depth == deepest_module) return true;

        const Dictionary children(layout_, trail.back().value);
        std::array<Dictionary::Item, 8> room{};
        std::uint16_t way = 0;
        for (std::size_t first = 0, count = 0;; first += count) {
            count = children.items(first, room).size();
            if (count == 0) break;
            if (way == 0) parents[way = ++parent_count] = {trail, {children.proof()[0], children.proof()[2]}};
            for (const Dictionary::Item& item : std::span(room).first(count)) {
                if (item.value.value == 0) continue;
                const Word hash = read_field<ChangingMemory>(item.key + layout_.cached_hash());
                if (!add({item.value.value, 0, item.key_address, item.key, hash, own, way, 0}, depth + 1)) return false;
            }
        }
        return true;
    }

private:
    const PythonLayout& layout_;
    Word root_, first_;
    AttributeFinder finder_{layout_, children_attribute};
};

// From a module out to its outermost one.
class Lineage {
public:
    Lineage(Word root, Word module) {  // NOLINT(cppcoreguidelines-pro-type-member-init): too hot to clear
        auto at = static_cast<std::uint16_t>(by_key.find(key_of(era_, root, module)));
        for (; at != 0 && size_ < line_.size(); at = nodes[at].parent) line_[size_++] = at;
    }

    // Follows the words from the outermost module inwards, so that each address is known to be in use when it is read.
    bool still_holds(const PythonLayout& layout) const {
        for (std::size_t at = size_; at-- > 0;) {
            const TreeNode node = nodes[line_[at]];
            const Parent way = parents[node.way];
            if (!is_current()) return false;
            if (node.way != 0 && !leads_to(layout, way, node)) return false;
            if (type_of(layout, node.module) != node.type) return false;
        }
        return size_ != 0;
    }

    bool is_of_type(Word type) const { return size_ != 0 && nodes[line_[0]].type == type; }

    NamedModule named(const PythonLayout& layout) const {
        const Ref known = load(nodes[line_[0]].layer);
        const Ref layer = known != 0 ? known : record_layer(layout);
        return is_current() ? NamedModule{layer, line_[size_ - 1]} : NamedModule{};
    }

private:
    bool is_current() const {
        std::atomic_signal_fence(std::memory_order_seq_cst);
        return load(era) == era_;
    }

    static bool leads_to(const PythonLayout& layout, const Parent& way, const TreeNode& node) {
        return std::ranges::all_of(way.to_children, &Sighting::still_holds) &&
               std::ranges::all_of(way.to_entries, &Sighting::still_holds) &&
               Sighting{node.entry + sizeof(Word), node.module}.still_holds() &&
               Sighting{node.entry, node.name}.still_holds() &&
               Sighting{node.name + layout.cached_hash(), node.name_hash}.still_holds();
    }

    [[gnu::cold, gnu::noinline]] Ref record_layer(const PythonLayout& layout) const {
        const std::unique_lock guard(writing, std::try_to_lock);
        const KeepErrno keep_errno;
        const Arena arena = history_arena();
        if (!guard.owns_lock() || !is_current() || arena.is_full()) return 0;
        std::array<char, 512> path{};
        std::size_t size = 0;
        for (std::size_t at = size_ - 1; at-- > 0;) {
            if (size != 0 && size < path.size()) path[size++] = '.';
            size = append_text<ChangingMemory>(layout, nodes[line_[at]].name, path, size);
        }
        const auto class_of = [&](std::size_t at) { return intern_type_name(layout, nodes[line_[at]].type, arena); };
        const Ref layer =
            arena.value(record::Layer{arena.values(std::span(path).first(size)), class_of(0), class_of(size_ - 1)});
        store(nodes[line_[0]].layer, layer);
        return layer;
    }

    Word era_ = load(era);
    std::array<std::uint16_t, deepest_module + 1> line_;
    std::size_t size_ = 0;
};

}  // namespace

NamedModule find_module(const PythonLayout& layout, Word root, Word module) {
    const Lineage lineage(root, module);
    return lineage.still_holds(layout) ? lineage.named(layout) : NamedModule{};
}

NamedModule find_module_again(const PythonLayout& layout, std::uint32_t model, Word module) {
    const Lineage lineage(nodes[model].module, module);
    return lineage.is_of_type(type_of(layout, module)) ? lineage.named(layout) : NamedModule{};
}

[[gnu::cold, gnu::noinline]] bool read_model(const PythonLayout& layout, Word root) {
    const std::unique_lock guard(writing, std::try_to_lock);
    if (!guard.owns_lock()) return false;
    const std::int64_t now = monotonic_milliseconds();
    allowance = std::min(largest_allowance, allowance_ms != 0 ? allowance + now - allowance_ms : largest_allowance);
    allowance_ms = now;
    if (allowance <= 0) return false;
    const KeepErrno keep_errno;
    if (keys_added >= most_modules + most_modules / 2) drop_models();
    const bool was_empty = node_count == 0;
    if (ModelReader(layout, root).add({.module = root}, 0) || was_empty) return true;
    drop_models();
    ModelReader(layout, root).add({.module = root}, 0);
    return true;
}

bool is_module(const PythonLayout& layout, Word object) {
    const Word type = type_of(layout, object);
    if (const Word known = by_key.find(key_of(load(era), is_module_type, type))) return known == yes;
    const KeepErrno keep_errno;
    const bool has_children = AttributeFinder(layout, children_attribute).find(object, type).back().value != 0;
    remember_answer(is_module_type, type, has_children ? yes : no);
    return has_children;
}

void note_outsider(Word place) { remember_answer(runs_outsider, place, yes); }

bool is_outsider(Word place) { return by_key.find(key_of(load(era), runs_outsider, place)) != 0; }

}  // namespace cudiag::shim
