#include <sys/mman.h>

#include "driver/blocks.hpp"

namespace sim {
namespace {

struct Range {
    CUdeviceptr address;
    std::size_t size;
};

auto& blocks = *new std::map<CUdeviceptr, Block>;
auto& retired = *new std::deque<Range>;                   // freed lately, and not yet reused
auto& trusted = *new std::map<CUdeviceptr, CUdeviceptr>;  // begin -> end

// From the smallest freed range that fits, and the latest of those.
CUdeviceptr take_addresses(std::size_t size) {
    auto best = retired.end();
    for (auto range = retired.begin(); range != retired.end(); ++range) {
        if (range->size >= size && (best == retired.end() || range->size <= best->size)) best = range;
    }
    if (best == retired.end()) return address_of(map_pages(size, PROT_NONE));
    const CUdeviceptr address = best->address;
    *best = {address + size, best->size - size};
    if (best->size == 0) retired.erase(best);
    return address;
}

void retire(const Range& range) {
    constexpr std::size_t most_retired = 256;
    retired.push_back(range);
    if (retired.size() <= most_retired) return;
    munmap(reinterpret_cast<void*>(retired.front().address), retired.front().size);
    retired.pop_front();
}

}  // namespace

const std::map<CUdeviceptr, Block>& all_blocks() { return blocks; }

Block& add_block(Block block) {
    if (block.takes_memory()) charge(*block.device, block.size);
    if (block.backing == nullptr) block.backing = map_pages(block.size, PROT_READ | PROT_WRITE);
    if (block.address == 0)
        block.address = block.on_device() ? take_addresses(round_up(block.size, page_size)) : address_of(block.backing);
    return blocks.insert_or_assign(block.address, block).first->second;
}

Block* block_holding(CUdeviceptr address, std::size_t size) {
    const auto next = blocks.upper_bound(address);
    if (next == blocks.begin()) return nullptr;
    Block& block = std::prev(next)->second;
    if (address - block.address >= block.size) return nullptr;
    const std::size_t room = block.address + block.size - address;
    if (size <= room) return &block;
    // Mappings that touch in one reservation are one range.
    const bool goes_on = block.kind == Block::mapping && next != blocks.end() &&
                         next->second.backing == block.backing + block.size && next->first == address + room;
    return goes_on && block_holding(next->first, size - room) != nullptr ? &block : nullptr;
}

std::byte* backed_bytes(CUdeviceptr address, std::size_t size) {
    const Block* block = block_holding(address, size);
    return block != nullptr && block->is_backed ? block->backing + (address - block->address) : nullptr;
}

Block& block_at(CUdeviceptr address, std::initializer_list<Block::Kind> kinds) {
    const auto found = blocks.find(address);
    require(found != blocks.end() && std::ranges::count(kinds, found->second.kind) != 0, CUDA_ERROR_INVALID_VALUE);
    return found->second;
}

Block* surviving_block(CUdeviceptr address, std::uint64_t id) {
    Block* block = block_holding(address);
    return block != nullptr && block->id == id ? block : nullptr;
}

void release(Block& block) {
    set_trust(block.address, block.address + block.size, false);
    if (block.takes_memory()) block.device->allocated -= block.size;
    block.is_backed = false;
    if (!block.graph_hold.expired()) return;
    if (block.on_release) block.on_release();
    if (block.kind != Block::registered && block.kind != Block::mapping) munmap(block.backing, block.size);
    if (block.on_device() && block.kind != Block::mapping) retire({block.address, round_up(block.size, page_size)});
    blocks.erase(blocks.find(block.address));
}

void free_memory_of(const Context& context) {
    for (auto entry = blocks.begin(); entry != blocks.end();) {
        if (Block& block = entry++->second; block.context == &context) release(block);
    }
}

std::size_t free_bytes(const Device& device) {
    return device.gpu.memory - std::min(device.gpu.memory, device.allocated + device.gpu.held_by_others());
}

void charge(Device& device, std::size_t size) {
    require(size <= free_bytes(device), CUDA_ERROR_OUT_OF_MEMORY);
    device.allocated += size;
}

std::byte* map_pages(std::size_t size, int protection) {
    void* pages = mmap(nullptr, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    require(pages != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY);
    return static_cast<std::byte*>(pages);
}

bool is_retired(CUdeviceptr address) {
    return std::ranges::any_of(retired, [&](const Range& range) { return address - range.address < range.size; });
}

bool is_device_address(CUdeviceptr address) {
    const Block* block = block_holding(address);
    return block != nullptr && block->on_device();
}

bool is_known_to_gpu(CUdeviceptr address, std::size_t size) { return block_holding(address, size) != nullptr; }

void* host_view(CUdeviceptr address, std::size_t size) {
    if (!is_device_address(address)) return reinterpret_cast<void*>(address);
    const Block* block = block_holding(address, size);
    require(block != nullptr, CUDA_ERROR_INVALID_VALUE, "The range runs past the end of its allocation");
    return block->backing + (address - block->address);
}

void set_trust(CUdeviceptr begin, CUdeviceptr end, bool is_trusted) {
    auto range = trusted.lower_bound(begin);
    if (range != trusted.begin() && std::prev(range)->second > begin) --range;
    while (range != trusted.end() && range->first < end) {
        const auto [old_begin, old_end] = *range;
        range = trusted.erase(range);
        if (old_begin < begin) trusted[old_begin] = begin;
        if (old_end > end) trusted[end] = old_end;
    }
    if (is_trusted) trusted[begin] = end;
}

const std::byte* trusted_bytes(CUdeviceptr address, std::size_t size) {
    const auto range = trusted.upper_bound(address);
    if (range == trusted.begin() || std::prev(range)->second < address + size) return nullptr;
    return static_cast<const std::byte*>(host_view(address, size));
}

void distrust(CUdeviceptr address) {
    const auto range = trusted.upper_bound(address);
    if (range != trusted.begin() && std::prev(range)->second > address)
        set_trust(address, std::prev(range)->second, false);
}

}  // namespace sim
