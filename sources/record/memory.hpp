// Holds addresses against a record's map of allocations.
#pragma once

#include "sources/record/sites.hpp"

namespace cudiag {

class MemoryMap {
public:
    MemoryMap(const RecordView& view, RecordSites& sites);

    // Sets the launch's message and what it was given; for a graph, its nodes.
    void read_arguments(const record::Launch& recorded, Launch& launch);

    std::vector<PointerArgument> pointers_of(const record::Failure& failure, const std::string& function);
    Holdings holdings_of(const record::Failure& failure);
    Allocation describe(const record::Allocation& recorded, bool is_freed, int device);

private:
    bool read_parameters(const record::Launch& recorded, Launch& launch);
    void read_nodes(const record::Launch& recorded, std::uint64_t events, Graph& graph);
    void look_up_all(Launch& launch, std::uint64_t events);

    // `events` is Memory::events at the time of its use, on `device`.
    PointerArgument look_up(PointerArgument pointer, std::uint64_t events, int device);

    const RecordView& view_;
    RecordSites& sites_;
    std::vector<const record::Allocation*> allocations_;
    std::vector<record::AddressRange> host_ranges_;
};

}  // namespace cudiag
