// The map of live and recently freed allocations. The runtime's hooks and the driver's may both report one.
#pragma once

#include <optional>

#include "base/support.hpp"
#include "cudiag/record.hpp"

namespace cudiag::shim {

// `events_before` is Memory::events from before the call that made it.
void add_allocation(Word address, Word size, record::MemoryKind kind, Word events_before);

// Taken out before the free, because afterwards another thread may have been given the same address.
std::optional<record::Allocation> take_allocation(Word address);
void put_back(const record::Allocation& allocation);
void note_freed(record::Allocation allocation);

void free_allocations_of(int device);

// These addresses are in use again, by something that the map does not hold.
void note_reused(Word address, Word size);

// Returns the size of the mapping at `address`, or 0.
Word add_readers(Word address, Word devices);

void sum_holdings(int device, record::Holdings& holdings);

}  // namespace cudiag::shim
