#include "process/host_crash.hpp"

#include <ucontext.h>
#include <unistd.h>

#include "cpython/stack.hpp"
#include "record/writer.hpp"
#include "stacks/native_stack.hpp"

namespace cudiag::shim {
namespace {

using record::Access;
using record::Allocation;

// Where free() and delete look for their own header.
constexpr Word header_bytes = 16;

struct Instruction {
    Word address;
    Access access;
};

Instruction instruction_in(const mcontext_t& machine) {
#if defined(__x86_64__)
    constexpr greg_t write_bit = 2;
    return {static_cast<Word>(machine.gregs[REG_RIP]),
            (machine.gregs[REG_ERR] & write_bit) != 0 ? Access::write : Access::read};
#else
    return {machine.pc, Access::unknown};
#endif
}

// A live allocation comes first, and then the one that was freed last.
const Allocation* allocation_at(const record::Memory& memory, Word address) {
    const auto holds = [&](const Allocation& one, Word before) {
        const bool is_for_host_too = one.kind == record::MemoryKind::pinned || one.kind == record::MemoryKind::managed;
        return one.address != 0 && !is_for_host_too && address - (one.address - before) < one.size + before;
    };
    for (const Word before : {Word{0}, header_bytes}) {
        for (const Allocation& one : memory.live) {
            if (holds(one, before)) return &one;
        }
    }
    const Allocation* latest = nullptr;
    for (const Allocation& one : memory.freed) {
        if (holds(one, 0) && (latest == nullptr || one.freed > latest->freed)) latest = &one;
    }
    return latest;
}

}  // namespace

void record_crash_on_device_memory(const siginfo_t& info, const void* context) {
    record::Record* record = existing_record();
    if (record == nullptr || record->header.pid != getpid() || info.si_code <= 0) return;
    const Allocation* allocation = allocation_at(record->memory, word_of(info.si_addr));
    if (allocation == nullptr) return;
    const auto [instruction, access] = instruction_in(static_cast<const ucontext_t*>(context)->uc_mcontext);
    const Arena arena = failure_arena();
    NativeStack stack;
    stack.begin_at(instruction);
    record->header.crash = {word_of(info.si_addr), *allocation, {stack.intern(arena), python_stack(arena)}, access};
}

}  // namespace cudiag::shim
