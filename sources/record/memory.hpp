// Holds addresses against a record's map of allocations.
#pragma once

#include "sources/record/sites.hpp"

namespace cudiag {

class MemoryMap {
public:
    MemoryMap(const RecordView& view, RecordSites& sites);

    // Sets the launch's pointers and message.
    void read_arguments(const record::Launch& recorded, Launch& launch);

    std::vector<PointerArgument> pointers_of(const record::Failure& failure, const std::string& function);
    Holdings holdings_of(const record::Failure& failure);
    Allocation describe(const record::Allocation& recorded, bool is_freed, int device);

private:
    // `events` is Memory::events at the time of its use, on `device`.
    PointerArgument look_up(PointerArgument pointer, std::uint64_t events, int device);

    const RecordView& view_;
    RecordSites& sites_;
    std::vector<const record::Allocation*> allocations_;
    std::vector<record::AddressRange> host_ranges_;
};

}  // namespace cudiag
