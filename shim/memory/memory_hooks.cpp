#include "memory/memory_hooks.hpp"

#include <cuda.h>

#include <algorithm>
#include <utility>

#include "companion/visits.hpp"
#include "driver/api.hpp"
#include "driver/error_text.hpp"
#include "memory/allocations.hpp"
#include "process/ending.hpp"
#include "record/writer.hpp"
#include "streams/capture_gate.hpp"
#include "streams/markers.hpp"
#include "streams/program_wait.hpp"

namespace cudiag::shim {
namespace {

using record::MemoryKind;

constexpr int most_devices = 64;

// A runtime call for no bytes succeeds with any pointer for its result.
Word result_of(const Call& call, std::size_t index = 0) {
    const auto* result = call.argument<const Word*>(index);
    return result != nullptr ? *result : 0;
}

enum class Form : std::uint8_t {
    plain,    // (result, size, ...)
    adopted,  // (address, size, ...)
    rows,     // (result, pitch, width, height, ...)
};

template <MemoryKind Kind, Form Given = Form::plain>
void on_allocate(Call& call) {
    const Word events = load(the_record().memory.events);
    if (!call.forward()) return;
    add_allocation(Given == Form::adopted ? call.argument(0) : result_of(call),
                   Given == Form::rows ? result_of(call, 1) * call.argument(3) : call.argument(1), Kind, events);
    if (Kind != MemoryKind::pinned) pin_pages_early();
    if (Kind != MemoryKind::pinned && Kind != MemoryKind::managed) watch_for_host_crash();
    call_companion_now_and_then();
    note_work_succeeded();
}

// In a capture it is the graph that allocates, at each replay and unseen.
template <std::size_t Stream>
void on_allocate_in_stream(Call& call) {
    if (capture_of(call.stream(call.argument(Stream))) == 0) {
        on_allocate<MemoryKind::stream_ordered>(call);
    } else if (call.forward()) {
        note_reused(result_of(call), call.argument(1));
    }
}

void on_free(Call& call) {
    const auto allocation = take_allocation(call.argument(0));
    const ProgramWait wait(call, Waits::perhaps, nullptr);
    const bool is_freed = call.forward();
    if (allocation) is_freed ? note_freed(*allocation) : put_back(*allocation);
}

// The range stays reserved for the program, so no other thread can have been given it meanwhile.
void on_unmap(Call& call) {
    if (!call.forward()) return;
    for (Word done = 0; done < call.argument(1);) {
        const auto mapping = take_allocation(call.argument(0) + done);
        if (!mapping) return;
        note_freed(*mapping);
        done += std::max<Word>(mapping->size, 1);
    }
}

void on_set_access(Call& call) {
    if (!call.forward()) return;
    Word devices = 0;
    for (const CUmemAccessDesc& access : std::span(call.argument<const CUmemAccessDesc*>(2), call.argument(3))) {
        const bool is_device = access.location.type == CU_MEM_LOCATION_TYPE_DEVICE && access.location.id < most_devices;
        if (is_device && access.flags != CU_MEM_ACCESS_FLAGS_PROT_NONE) devices |= Word{1} << access.location.id;
    }
    for (Word done = 0, size = 1; size != 0 && done < call.argument(1); done += size)
        size = add_readers(call.argument(0) + done, devices);
}

thread_local bool is_in_runtime_call;

// The driver's call names a context, whose device cannot be asked for, so it counts for every peer.
void on_enable_peer(Call& call) {
    const bool names_device = call.library() == Library::runtime;
    const bool is_reported_above = std::exchange(is_in_runtime_call, names_device);
    const bool is_enabled = call.forward() || call.status() == CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED;
    is_in_runtime_call = is_reported_above;
    const std::int8_t device = current_device();
    if (!is_enabled || is_reported_above || device < 0 || device >= most_devices) return;
    const Word peers = names_device ? Word{1} << call.argument(0) % most_devices : ~Word{0};
    std::atomic_ref(the_record().memory.peers[static_cast<std::uint8_t>(device)]).fetch_or(peers);
}

// Memory that is not the program's to free may still take the addresses of what it has freed.
void on_borrow(Call& call) {
    const DriverApi* driver = call.forward() ? driver_api() : nullptr;
    const Word address = driver != nullptr ? result_of(call) : 0;
    Word base = address;
    std::size_t size = 1;
    if (address == 0) return;
    driver->address_range(&base, &size, address);
    discard_driver_log();
    note_reused(base, size);
}

constexpr auto rows = std::to_array<HandlerRow>({
    {on_allocate<MemoryKind::device>, "cuMemAlloc", "cudaMalloc"},
    {on_allocate<MemoryKind::device, Form::rows>, "cuMemAllocPitch", "cudaMallocPitch"},
    {on_allocate<MemoryKind::managed>, "cuMemAllocManaged", "cudaMallocManaged"},
    {on_allocate_in_stream<2>, "cuMemAllocAsync", "cudaMallocAsync"},
    {on_allocate_in_stream<3>, "cuMemAllocFromPoolAsync", "cudaMallocFromPoolAsync"},
    {on_allocate<MemoryKind::pinned>, "cuMemAllocHost", "cudaMallocHost"},
    {on_allocate<MemoryKind::pinned>, "cuMemHostAlloc", "cudaHostAlloc"},
    {on_allocate<MemoryKind::pinned, Form::adopted>, "cuMemHostRegister", "cudaHostRegister"},
    {on_allocate<MemoryKind::mapped, Form::adopted>, "cuMemMap"},
    {on_free, "cuMemFree", "cudaFree"},
    {on_free, "cuMemFreeAsync", "cudaFreeAsync"},
    {on_free, "cuMemFreeHost", "cudaFreeHost"},
    {on_free, "cuMemHostUnregister", "cudaHostUnregister"},
    {on_unmap, "cuMemUnmap"},
    {on_set_access, "cuMemSetAccess"},
    {on_enable_peer, "cuCtxEnablePeerAccess", "cudaDeviceEnablePeerAccess"},
    {on_borrow, "cuIpcOpenMemHandle", "cudaIpcOpenMemHandle"},
    {on_borrow, "cuMemPoolImportPointer", "cudaMemPoolImportPointer"},
    {on_borrow, "cuExternalMemoryGetMappedBuffer", "cudaExternalMemoryGetMappedBuffer"},
    {on_borrow, "cuGraphicsResourceGetMappedPointer", "cudaGraphicsResourceGetMappedPointer"},
    {on_borrow, "cuModuleGetGlobal", "cudaGetSymbolAddress"},
    {on_borrow, "cuLibraryGetGlobal", "cudaLibraryGetGlobal"},
});

}  // namespace

Handler memory_handler_for(const Function& function) { return find_handler(rows, function); }

}  // namespace cudiag::shim
