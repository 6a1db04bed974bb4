#include "sources/record/memory.hpp"

#include <algorithm>

#include "cudiag/signature.hpp"
#include "names/statuses.hpp"
#include "names/symbols.hpp"
#include "names/transfers.hpp"
#include "sources/record/arguments.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

using record::MemoryKind;

// The names and types of the parameters whose bits are set.
std::vector<PointerArgument> parameters_of(const Kernel& kernel, unsigned bits) {
    if (is_copy(kernel.mangled)) return {{"the destination"}, {"the source"}};
    if (bits == 0) return {{"matrix A"}, {"the second operand"}, {"the result"}};
    const std::string signature = demangle(kernel.mangled);
    const TrailingList list(signature);
    std::vector<PointerArgument> parameters;
    for (std::size_t index = 0; bits >> index != 0; ++index) {
        if ((bits >> index & 1) == 0) continue;
        parameters.push_back({"argument " + std::to_string(index + 1),
                              std::string(index < list.items().size() ? list.items()[index] : "")});
    }
    return parameters;
}

// PyTorch's, XLA's, TensorFlow's and CuPy's.
bool is_caching_allocator(const Frame& frame) {
    return contains_any(frame.binary, {"/libc10_cuda.", "/xla_cuda_plugin.", "/libtensorflow_", "/cupy/cuda/memory."});
}

Allocation::Ending ending_at(const Site& site) {
    const auto resets = [](const Frame& frame) { return frame.function == "cudaDeviceReset"; };
    // A shared runtime's call is seen from above, where it has no frame yet.
    const bool is_written = site.user && contains(site.user->source, "cudaDeviceReset");
    if (is_written || std::ranges::any_of(site.native, resets)) return Allocation::Ending::reset;
    return site.user && contains(site.user->function, "::~") ? Allocation::Ending::destructor
                                                             : Allocation::Ending::free;
}

}  // namespace

MemoryMap::MemoryMap(const RecordView& view, RecordSites& sites)
    : view_(view), sites_(sites), host_ranges_(view.list<record::AddressRange>(view.data().memory.host_ranges)) {
    const record::Memory& memory = view.data().memory;
    for (const auto& table :
         {std::span<const record::Allocation>(memory.live), std::span<const record::Allocation>(memory.freed)}) {
        for (const record::Allocation& allocation : table) {
            if (allocation.address != 0 && allocation.kind <= MemoryKind::pinned) allocations_.push_back(&allocation);
        }
    }
}

Allocation MemoryMap::describe(const record::Allocation& recorded, bool is_freed, int device) {
    Allocation allocation{recorded.address, recorded.size, recorded.kind, recorded.device,
                          sites_.owner_of_memory(recorded.site)};
    allocation.is_freed = is_freed;
    allocation.is_segment = std::ranges::any_of(sites_.site(recorded.site).native, is_caching_allocator);
    if (is_freed) {
        allocation.freed_at = sites_.owner_of_memory(recorded.free_site);
        allocation.ending = ending_at(sites_.site(recorded.free_site));
    }
    const auto& peers = view_.data().memory.peers;
    const auto is_device = [&](int number) { return number >= 0 && static_cast<std::size_t>(number) < peers.size(); };
    if (!is_device(device) || !is_device(recorded.device) || recorded.device == device) return allocation;
    if (recorded.kind == MemoryKind::device)
        allocation.is_out_of_reach = (peers[static_cast<std::size_t>(device)] >> recorded.device & 1) == 0;
    if (recorded.kind == MemoryKind::mapped) allocation.is_out_of_reach = (recorded.readers >> device & 1) == 0;
    return allocation;
}

PointerArgument MemoryMap::look_up(PointerArgument pointer, std::uint64_t events, int device) {
    const std::uint64_t address = pointer.address;
    // What was live comes first, a pointer to its end included; then what was freed last.
    const auto rank = [&](const record::Allocation& one) -> std::uint64_t {
        if (one.made > events || address < one.address || address - one.address > one.size) return 0;
        const bool is_inside = address - one.address < one.size;
        if (one.freed == 0 || one.freed > events) return is_inside ? UINT64_MAX : UINT64_MAX - 1;
        return is_inside ? one.freed : 0;
    };
    const auto best = std::ranges::max_element(allocations_, {}, [&](const auto* one) { return rank(*one); });
    const bool is_host = std::ranges::any_of(
        host_ranges_, [&](const auto& range) { return address >= range.begin && address < range.end; });
    if (best != allocations_.end() && rank(**best) != 0) {
        const bool is_freed = rank(**best) < UINT64_MAX - 1;
        // With allocations that were not kept, the address may have been given out again.
        if (!is_freed || view_.data().memory.lost_count == 0) pointer.allocation = describe(**best, is_freed, device);
    }
    pointer.is_pageable = is_host && !pointer.allocation && view_.data().memory.lost_count == 0;
    if (!pointer.allocation) sites_.name_variable(pointer);
    return pointer;
}

void MemoryMap::look_up_all(Launch& launch, std::uint64_t events) {
    for (PointerArgument& pointer : launch.pointers) pointer = look_up(pointer, events, launch.device);
    // Such a word is a number after all, unless something lies there.
    std::erase_if(launch.pointers, [](const PointerArgument& one) {
        return one.route == PointerArgument::Route::word && !one.allocation && !one.is_pageable;
    });
}

// False if its parameters are not there.
bool MemoryMap::read_parameters(const record::Launch& recorded, Launch& launch) {
    const record::Parameters* kept = view_.parameters_of(recorded);
    if (kept != nullptr && kept->product != 0) {
        launch.product = {documented_name(view_.text(kept->product))};
        std::memcpy(&launch.product->call, kept->bytes.data(), sizeof launch.product->call);
    }
    if (kept == nullptr || kept->sizes == 0) return false;
    decode_parameters({view_.list<record::ParameterSize>(kept->sizes),
                       {kept->bytes.data(), kept->bytes.size()},
                       sites_.declaration_of(recorded.site, launch.kernel.mangled)},
                      launch);
    return true;
}

void MemoryMap::read_nodes(const record::Launch& recorded, std::uint64_t events, Graph& graph) {
    const record::Graph contents = view_.value<record::Graph>(recorded.graph).value_or(record::Graph{});
    graph.has_all_nodes = contents.has_all_nodes != 0;
    for (const record::Ref ref : view_.list<record::Ref>(contents.nodes)) {
        const auto kept = view_.value<record::KernelNode>(ref);
        if (!kept) continue;
        Launch node{
            .kernel = kernel_from_symbol(view_.text(kept->kernel)), .shape = kept->shape, .device = recorded.device};
        node.site = sites_.site(kept->site, node.kernel.mangled);
        decode_parameters({view_.list<record::ParameterSize>(kept->sizes), view_.text(kept->bytes),
                           sites_.declaration_of(kept->site, node.kernel.mangled)},
                          node);
        look_up_all(node, events);
        graph.nodes.push_back(std::move(node));
    }
}

void MemoryMap::read_arguments(const record::Launch& recorded, Launch& launch) {
    const auto& all = view_.data().arguments;
    const auto kept = std::ranges::find(all, recorded.number, &record::LaunchArguments::launch);
    launch.has_unknown_parameters = recorded.work == record::Work::kernel;
    if (kept == all.end()) return;
    launch.message = view_.text(kept->message);
    if (launch.graph) read_nodes(recorded, kept->memory_events, *launch.graph);
    if (read_parameters(recorded, launch)) {
        launch.has_unknown_parameters = false;
    } else {
        launch.pointers = parameters_of(launch.kernel, kept->parameters);
        launch.pointers.resize(
            std::min({launch.pointers.size(), kept->pointers.size(), std::size_t{kept->pointer_count}}));
        for (std::size_t index = 0; index < launch.pointers.size(); ++index)
            launch.pointers[index].address = kept->pointers[index];
    }
    look_up_all(launch, kept->memory_events);
    const record::Failure* fault = view_.fault();
    const auto was_there_throughout = [&](const PointerArgument& then) {
        const auto now = look_up({.address = then.address}, fault->memory_events, recorded.device).allocation;
        if (!then.allocation) return then.is_pageable;
        // A range can span several mappings, and only its first is looked up.
        return now && !now->is_freed && !then.allocation->is_freed && now->kind != MemoryKind::mapped;
    };
    launch.has_sound_ends = recorded.work == record::Work::copy && fault != nullptr && !launch.pointers.empty() &&
                            std::ranges::all_of(launch.pointers, was_there_throughout);
}

std::vector<PointerArgument> MemoryMap::pointers_of(const record::Failure& failure, const std::string& function) {
    std::vector<PointerArgument> pointers;
    for (const auto& [name, position] : transfer_of(function).pointers) {
        if (position < failure.argument_count)
            pointers.push_back(
                look_up({.name = name, .address = failure.arguments[position]}, failure.memory_events, failure.device));
    }
    return pointers;
}

Holdings MemoryMap::holdings_of(const record::Failure& failure) {
    Holdings holdings{.bytes = failure.holdings.bytes, .is_complete = view_.data().memory.lost_count == 0};
    std::map<std::string, Holding> by_line;
    for (const record::Holdings::AtSite& held : failure.holdings.largest) {
        if (held.count == 0) continue;
        const Site site{.user = sites_.owner_of_memory(held.site)};
        Holding& holding = by_line[place_of(site)];
        holding = {site.user, holding.bytes + held.bytes, holding.count + held.count};
    }
    for (const auto& [line, holding] : by_line) holdings.largest.push_back(holding);
    std::ranges::stable_sort(holdings.largest, std::ranges::greater(), &Holding::bytes);
    return holdings;
}

}  // namespace cudiag
