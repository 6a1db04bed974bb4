// The allocations that the GPUs know. A freed address range comes back from the next allocation that fits in it.
#pragma once

#include "driver/memory.hpp"

namespace sim {

constexpr std::size_t page_size = 4096;

struct Block {
    // Managed memory is modelled as pinned: both sides can use it.
    enum Kind { plain, pooled, in_graph, imported, mapping, pinned, registered, managed };

    Kind kind;
    std::size_t size;
    Device* device;
    Context* context = nullptr;  // it goes with this one; null if it outlives them all
    unsigned flags = 0;
    CUdeviceptr address = 0;
    std::byte* backing = nullptr;
    std::uint64_t id = new_id();
    std::function<void()> on_release;

    // A graph's allocation keeps its addresses while the graph lives, but has memory only from the run of its node
    // to that of its free.
    std::weak_ptr<void> graph_hold;
    bool is_backed = kind != in_graph;
    bool needs_free = kind != in_graph;  // in the order of the host's calls

    bool on_device() const { return kind <= mapping; }
    bool takes_memory() const { return kind <= in_graph && is_backed; }
    bool is_mapped_in(const Context& user) const {
        return kind != registered || context == &user || (flags & CU_MEMHOSTREGISTER_PORTABLE) != 0;
    }
};

const std::map<CUdeviceptr, Block>& all_blocks();

// Gives it an address and a backing, unless it has them. Throws if the GPU has too little left.
Block& add_block(Block block);

// Null unless one holds the whole range.
Block* block_holding(CUdeviceptr address, std::size_t size = 1);
std::byte* backed_bytes(CUdeviceptr address, std::size_t size);

// Throws unless one of these kinds starts there.
Block& block_at(CUdeviceptr address, std::initializer_list<Block::Kind> kinds);

// Null if it has been released, even if another has its address.
Block* surviving_block(CUdeviceptr address, std::uint64_t id);

void release(Block& block);
void free_memory_of(const Context& context);

std::size_t free_bytes(const Device& device);
void charge(Device& device, std::size_t size);

std::byte* map_pages(std::size_t size, int protection);

}  // namespace sim
