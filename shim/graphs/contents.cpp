// The hooks know where a node was added, but not every way to change one. So the driver is asked for the nodes
// when a graph is instantiated, and the hooks only supply their places.
#include "graphs/contents.hpp"

#include <algorithm>
#include <cstdlib>

#include "driver/api.hpp"
#include "driver/error_text.hpp"
#include "driver/kernels.hpp"
#include "graphs/nodes.hpp"
#include "memory/allocations.hpp"
#include "record/writer.hpp"
#include "stacks/site.hpp"
#include "streams/events.hpp"

namespace cudiag::shim {
namespace {

using record::CapturedKernel;

constexpr int deepest_nesting = 16;

// What the hooks saw go into a graph, as a list in the arena that its handle points to. Newest first.
struct Addition {
    Ref previous;
    Ref child;    // another graph's additions
    Ref kernels;  // CapturedKernels
    record::Site capture;
    std::uint32_t left_out;
    std::uint32_t length;  // of the list
};

Ref additions_of(Word graph) {
    HandleInfo* info = find_handle(graph);
    return info != nullptr ? recorded(*info) : 0;
}

HandleInfo& add(Word graph, Addition addition) {
    const Arena arena = history_arena();
    HandleInfo& info = find_or_define_handle(graph);
    addition.previous = recorded(info);
    addition.length = addition.previous != 0 ? arena.at<Addition>(addition.previous)->length + 1 : 1;
    // A node with no addition is still found, without its place.
    if (const Ref ref = addition.length <= most_graph_kernels ? arena.value(addition) : 0) set_recorded(info, ref);
    return info;
}

// The first version of these parameters ends before `kern`, and always has a function.
Word handle_in(const CUDA_KERNEL_NODE_PARAMS& node) {
    return node.func != nullptr ? word_of(node.func) : word_of(node.kern);
}

HandleInfo* kernel_in(const CUDA_KERNEL_NODE_PARAMS& node) { return find_kernel(handle_in(node), Library::driver); }

KernelCall call_in(HandleInfo& kernel, const CUDA_KERNEL_NODE_PARAMS& node) {
    return {kernel,
            handle_in(node),
            {{node.gridDimX, node.gridDimY, node.gridDimZ},
             {node.blockDimX, node.blockDimY, node.blockDimZ},
             node.sharedMemBytes},
            node.kernelParams};
}

// Null for a node that is no kernel, copy or fill, or whose kernel has no known name.
HandleInfo* work_of(const DriverApi& driver, Word node, int type, CUDA_KERNEL_NODE_PARAMS& parameters) {
    if (type == CU_GRAPH_NODE_TYPE_MEMCPY) return kernel_named("cuMemcpy");
    if (type == CU_GRAPH_NODE_TYPE_MEMSET) return kernel_named("cuMemset");
    return type == CU_GRAPH_NODE_TYPE_KERNEL && driver.kernel_node(node, &parameters) == 0 ? kernel_in(parameters)
                                                                                           : nullptr;
}

class Contents : Pinned {
public:
    Contents() = default;

    // As they are in a graph that has been instantiated, less the arguments, which a change to any node may outdate.
    explicit Contents(HandleInfo& executable) : has_all_nodes_(false), waits_for_(load(executable.waits_for)) {
        const Ref ref = recorded(executable);
        graph_ = ref != 0 ? *arena_.at<record::Graph>(ref) : record::Graph{.left_out = 1};
        for (const CapturedKernel& kernel : arena_.list<CapturedKernel>(graph_.kernels)) kernels_[count_++] = kernel;
    }

    void add_graph(Word graph) {
        if (HandleInfo* info = find_handle(graph)) note(load(info->waits_for));
        add_additions(additions_of(graph), 0);
        const DriverApi* driver = driver_api();
        const bool is_read = driver != nullptr && add_nodes(*driver, graph, 0);
        if (!is_read && (count_ == 0 || graph_.capture.native == 0)) ++graph_.left_out;
        has_all_nodes_ = has_all_nodes_ && is_read;
        discard_driver_log();
    }

    // One that is there already keeps its place.
    void add_work(HandleInfo* work, record::Site site = {}) {
        const Ref name = work != nullptr ? record_name(*work) : 0;
        if (work != nullptr) note(load(work->waits_for));
        const auto is_it = [&](const CapturedKernel& known) {
            return known.kernel == name ||
                   (known.kernel != 0 && is_copy(arena_.at<char>(known.kernel)) && is_copy(arena_.at<char>(name)));
        };
        if (name == 0) {
            ++graph_.left_out;
        } else if (std::ranges::none_of(std::span(kernels_).first(count_), is_it)) {
            add_kernel({name, site});
        }
    }

    void store_in(HandleInfo& executable) {
        if (graph_.capture.native == 0) {
            graph_.capture = current_site(arena_);
            graph_.is_built = 1;
        }
        graph_.left_out = std::min(graph_.left_out, 1U);  // so that updates which change nothing store nothing
        graph_.kernels = arena_.values(std::span(kernels_).first(count_));
        graph_.nodes = arena_.values(std::span(nodes_).first(node_count_));
        graph_.has_all_nodes = has_all_nodes_ && (graph_.nodes != 0 || node_count_ == 0) ? 1 : 0;
        set_recorded(executable, arena_.value(graph_));
        store(executable.waits_for, waits_for_);
    }

private:
    void note(WaitsFor waits_for) { waits_for_ = std::max(waits_for_, waits_for); }

    void add_kernel(const CapturedKernel& added) {
        if (!add_distinct(kernels_, count_, added)) ++graph_.left_out;
    }

    void add_work_of(const DriverApi& driver, Word node, int type) {
        CUDA_KERNEL_NODE_PARAMS parameters{};
        HandleInfo* work = work_of(driver, node, type, parameters);
        add_work(work);
        if (type != CU_GRAPH_NODE_TYPE_KERNEL) return;
        const Ref kept = work != nullptr && node_count_ < nodes_.size() ? record_node(call_in(*work, parameters)) : 0;
        if (kept != 0) nodes_[node_count_++] = kept;
        has_all_nodes_ = has_all_nodes_ && kept != 0;
    }

    // NOLINTBEGIN(misc-no-recursion): graphs hold graphs
    void add_additions(Ref newest, int depth) {
        const std::size_t first = count_;
        for (Ref ref = newest; ref != 0; ref = arena_.at<Addition>(ref)->previous) {
            const Addition& addition = *arena_.at<Addition>(ref);
            const std::size_t start = count_;
            if (depth < deepest_nesting) add_additions(addition.child, depth + 1);
            for (const CapturedKernel& kernel : arena_.list<CapturedKernel>(addition.kernels)) add_kernel(kernel);
            std::ranges::reverse(std::span(kernels_).subspan(start, count_ - start));
            if (depth == 0 && addition.capture.native != 0) graph_.capture = addition.capture;
            graph_.left_out += addition.left_out;
        }
        std::ranges::reverse(std::span(kernels_).subspan(first, count_ - first));  // into the order of their adding
    }

    bool add_nodes(const DriverApi& driver, Word graph, int depth) {
        std::size_t count = 0;
        if (depth == deepest_nesting || driver.graph_nodes(graph, nullptr, &count) != 0) return false;
        auto* nodes = static_cast<Word*>(std::calloc(count + 1, sizeof(Word)));
        const bool is_read = nodes != nullptr && (count == 0 || driver.graph_nodes(graph, nodes, &count) == 0);
        for (const Word node : std::span(nodes, is_read ? count : 0)) {
            if (!add_node(driver, node, depth)) ++graph_.left_out;
        }
        std::free(nodes);
        return is_read;
    }

    // False for one that may run kernels which cannot be listed, such as a conditional node.
    bool add_node(const DriverApi& driver, Word node, int depth) {
        int type = CU_GRAPH_NODE_TYPE_CONDITIONAL;
        Word inner = 0;
        CUDA_MEM_ALLOC_NODE_PARAMS allocation{};
        driver.node_type(node, &type);
        switch (type) {
            case CU_GRAPH_NODE_TYPE_KERNEL:
            case CU_GRAPH_NODE_TYPE_MEMCPY:
            case CU_GRAPH_NODE_TYPE_MEMSET: add_work_of(driver, node, type); return true;
            case CU_GRAPH_NODE_TYPE_GRAPH:
                return driver.child_graph(node, &inner) == 0 && add_nodes(driver, inner, depth + 1);
            case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
                if (driver.recorded_event(node, &inner) == 0) distrust_event(inner);
                return true;
            case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
                if (driver.allocation_node(node, &allocation) == 0) note_reused(allocation.dptr, allocation.bytesize);
                return true;
            default: return type < CU_GRAPH_NODE_TYPE_CONDITIONAL;
        }
    }
    // NOLINTEND(misc-no-recursion)

    Arena arena_ = history_arena();
    record::Graph graph_{};
    std::array<CapturedKernel, most_graph_kernels> kernels_{};
    std::size_t count_ = 0;
    std::array<Ref, most_graph_kernels> nodes_{};
    std::size_t node_count_ = 0;
    bool has_all_nodes_ = true;
    WaitsFor waits_for_ = WaitsFor::nothing;
};

void describe_executable(Word executable, Word graph) {
    Contents contents;
    contents.add_graph(graph);
    contents.store_in(define_handle(executable));
}

// What the node held before stays a suspect, since another node may hold it too.
template <typename Change>
void change_executable(Call& call, Change change) {
    HandleInfo* executable = call.forward() ? find_handle(call.argument(0)) : nullptr;
    if (executable == nullptr) return;
    Contents contents(*executable);
    change(contents);
    contents.store_in(*executable);
}

}  // namespace

bool add_distinct(std::span<CapturedKernel> kernels, std::size_t& count, const CapturedKernel& added) {
    const auto is_same = [&](const CapturedKernel& known) { return std::memcmp(&known, &added, sizeof added) == 0; };
    if (std::ranges::any_of(kernels.first(count), is_same)) return true;
    if (count == kernels.size()) return false;
    kernels[count++] = added;
    return true;
}

void note_captured(Word graph, record::Site capture, std::span<CapturedKernel> kernels, std::uint32_t left_out,
                   WaitsFor waits_for) {
    HandleInfo& info =
        add(graph, {.kernels = history_arena().values(kernels), .capture = capture, .left_out = left_out});
    raise_to(info.waits_for, waits_for);
}

void on_create_graph(Call& call) {
    if (call.forward()) define_handle(*call.argument<Word*>(0));
}

void on_clone_graph(Call& call) {
    if (call.forward()) set_recorded(define_handle(*call.argument<Word*>(0)), additions_of(call.argument(1)));
}

void on_destroy_graph(Call& call) {
    if (find_handle(call.argument(0)) != nullptr) define_handle(call.argument(0));
    call.forward();
}

void on_add_node(Call& call) {
    const DriverApi* driver = call.forward() ? driver_api() : nullptr;
    int type = 0;
    if (driver == nullptr || driver->node_type(*call.argument<Word*>(0), &type) != 0) return;
    CUDA_KERNEL_NODE_PARAMS parameters{};
    HandleInfo* work = work_of(*driver, *call.argument<Word*>(0), type, parameters);
    if (work == nullptr) return;
    const Arena arena = history_arena();
    const record::Site site = current_site(arena);
    add(call.argument(1), {.kernels = arena.value(CapturedKernel{record_name(*work), site})});
    if (type == CU_GRAPH_NODE_TYPE_KERNEL) remember_place(call_in(*work, parameters), site);
}

void on_add_child_graph(Call& call) {
    if (call.forward()) add(call.argument(1), {.child = additions_of(call.argument(4))});
}

void on_instantiate(Call& call) {
    const OutermostCall outermost(call);
    if (outermost && call.forward()) describe_executable(*call.argument<Word*>(0), call.argument(1));
}

void on_update_graph(Call& call) {
    const OutermostCall outermost(call);
    if (outermost && call.forward()) describe_executable(call.argument(0), call.argument(1));
}

void on_set_kernel_node(Call& call) {
    change_executable(call, [&](Contents& contents) {
        contents.add_work(kernel_in(*call.argument<const CUDA_KERNEL_NODE_PARAMS*>(2)), current_site(history_arena()));
    });
}

void on_set_child_graph_node(Call& call) {
    change_executable(call, [&](Contents& contents) { contents.add_graph(call.argument(2)); });
}

void on_set_node(Call& call) {
    change_executable(call, [&](Contents& contents) {
        const CUgraphNodeParams& node = *call.argument<const CUgraphNodeParams*>(2);
        if (node.type == CU_GRAPH_NODE_TYPE_GRAPH) contents.add_graph(word_of(node.graph.graph));
        if (node.type == CU_GRAPH_NODE_TYPE_EVENT_RECORD) distrust_event(word_of(node.eventRecord.event));
        if (node.type != CU_GRAPH_NODE_TYPE_KERNEL) return;
        const CUDA_KERNEL_NODE_PARAMS kernel{.func = node.kernel.func, .kern = node.kernel.kern};
        contents.add_work(kernel_in(kernel), current_site(history_arena()));
    });
}

}  // namespace cudiag::shim
