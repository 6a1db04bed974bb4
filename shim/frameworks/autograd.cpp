// An operation makes its autograd node just before it launches, and each thread numbers its nodes. PyTorch exports
// that number and the node that a thread is running, and neither needs the GIL.
#include "frameworks/autograd.hpp"

#include <memory>
#include <mutex>
#include <utility>

#include "frameworks/running_module.hpp"
#include "loader/loader.hpp"

namespace cudiag::shim {
namespace {

// The start of torch::autograd::Node, whose getters are inline.
struct Node {
    Word functions, self, owners;
    Word number, height, has_parent, thread;
};

struct Autograd {
    Word (*next_number)();
    Word (*thread_number)();
    std::shared_ptr<const Node> (*running_node)();
};

Autograd functions;
const Autograd* autograd;
Ref newest_stack_searched;
SpinLock searching;

struct Made {
    Word node;  // 0 while it is being written
    record::Forward forward;
    std::uint32_t model;
};

std::array<Made, 32768> latest_nodes;

thread_local Word last_number;

Word name_of_node(Word thread, Word number) { return mix(mix(process_generation, thread), number) | 1; }

Made& slot_of_node(Word thread, Word number) {
    constexpr Word threads_apart = 12289;
    return latest_nodes[(thread * threads_apart + number) % latest_nodes.size()];
}

void bind_autograd(const char* path) {
    // A symbol's name leaves out what it returns. This one shows that nodes are still held by shared_ptr.
    constexpr const char* witness = "_ZN5torch8autograd15AnomalyMetadata13assign_parentERKSt10shared_ptrINS0_4NodeEE";
    const Loader loader;
    void* library = loader.open(path, RTLD_LAZY | RTLD_NOLOAD);
    if (library != nullptr && loader.symbol(library, witness) != nullptr) {
        loader.bind(functions.next_number, library, "_ZN2at15sequence_number4peekEv");
        loader.bind(functions.thread_number, library, "_ZN2at14RecordFunction15currentThreadIdEv");
        loader.bind(functions.running_node, library, "_ZN5torch8autograd16get_current_nodeEv");
    }
    if (functions.next_number != nullptr && functions.thread_number != nullptr && functions.running_node != nullptr)
        store(autograd, &functions);
}

// PyTorch may be loaded after the first launch, but its own first launch has a new stack.
[[gnu::cold, gnu::noinline]] void look_for_pytorch(Ref stack) {
    const std::unique_lock guard(searching, std::try_to_lock);
    if (!guard.owns_lock()) return;
    const KeepErrno keep_errno;
    const char* path = nullptr;
    for_each_loaded([&](const dl_phdr_info& object) {
        if (std::string_view(object.dlpi_name).ends_with("/libtorch_cpu.so")) path = object.dlpi_name;
        return path != nullptr;
    });
    store(newest_stack_searched, path != nullptr ? ~Ref{0} : stack);
    if (path != nullptr) bind_autograd(path);
}

// All zero outside the backward pass, and for a node whose launch is not known.
Made forward_of_running_node(const Autograd& torch) {
    const std::shared_ptr<const Node> node = torch.running_node();
    if (node == nullptr || node->self != word_of(node.get())) return {};
    Made& slot = slot_of_node(node->thread, node->number);
    const Word name = name_of_node(node->thread, node->number);
    if (load(slot.node) != name) return {};
    const Made made = slot;
    std::atomic_signal_fence(std::memory_order_seq_cst);
    return load(slot.node) == name ? made : Made{};
}

void note_new_node(const Autograd& torch, record::Site site, NamedModule module) {
    const Word next = torch.next_number();
    if (std::exchange(last_number, next) == next) return;
    const Word thread = torch.thread_number();
    Made& slot = slot_of_node(thread, next - 1);
    store(slot.node, 0);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    slot.forward = {site, module.layer};
    slot.model = module.model;
    store(slot.node, name_of_node(thread, next - 1));
}

record::InModel place(record::Site site, const Arena& arena, bool is_launch) {
    if (is_launch && site.native > load(newest_stack_searched)) look_for_pytorch(site.native);
    const Autograd* torch = load(autograd);
    const Made made = torch != nullptr ? forward_of_running_node(*torch) : Made{};
    const NamedModule module = running_module(site.python, made.model);
    if (torch != nullptr && is_launch) note_new_node(*torch, site, module);
    return {module.layer, made.node != 0 ? arena.value(made.forward) : 0};
}

}  // namespace

record::InModel place_in_model(record::Site site, const Arena& arena) { return place(site, arena, false); }

record::InModel place_launch_in_model(record::Site site, const Arena& arena) { return place(site, arena, true); }

}  // namespace cudiag::shim
