#include "graphs/nodes.hpp"

#include "arguments/parameters.hpp"
#include "driver/kernels.hpp"
#include "driver/parameters.hpp"
#include "record/writer.hpp"

namespace cudiag::shim {
namespace {

constexpr Word allowance = 256 << 10;  // bytes of the arena
Word spent;

constinit HashIndex<2048> places;

class PackedCall : Pinned {
public:
    explicit PackedCall(const KernelCall& call) : node_{.kernel = record_name(call.kernel), .shape = call.shape} {
        if (load(spent) >= allowance || node_.kernel == 0) return;
        const Ref sizes = parameter_sizes_in_graph(call.kernel, call.handle);
        if (call.arguments == nullptr && !history_arena().list<record::ParameterSize>(sizes).empty()) return;
        node_.sizes = sizes;
        packed_ = pack_parameters(sizes, call.arguments, bytes_);
    }

    bool is_read() const { return node_.sizes != 0; }

    Word key() const {
        return mix(mix(hash_bytes(&node_, sizeof node_), hash_bytes(packed_.data(), packed_.size())),
                   process_generation);
    }

    Ref record() const {
        const Arena arena = history_arena();
        record::KernelNode node = node_;
        node.site = std::bit_cast<record::Site>(places.find(key()));
        node.bytes = arena.values(packed_);
        // Its place in the graph's list costs too, even if the node is there already.
        const bool is_new = arena.recall(hash_bytes(&node, sizeof node)) == 0;
        constexpr Word headers = 32;
        std::atomic_ref(spent).fetch_add(sizeof(Ref) + (is_new ? headers + sizeof node + packed_.size() : 0));
        return node.bytes != 0 || packed_.empty() ? arena.value(node) : 0;
    }

private:
    record::KernelNode node_;
    record::ParameterBytes bytes_{};
    std::span<char> packed_{bytes_.data(), 0};
};

}  // namespace

void remember_place(const KernelCall& call, record::Site site) {
    if (const PackedCall packed(call); packed.is_read()) places.insert(packed.key(), std::bit_cast<Word>(site));
}

Ref record_node(const KernelCall& call) {
    const PackedCall packed(call);
    return packed.is_read() ? packed.record() : 0;
}

}  // namespace cudiag::shim
