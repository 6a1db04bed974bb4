#include "stacks/frame_rules.hpp"

// The macro is for measuring the shim without this file: see docs/performance.md.
#if defined(__x86_64__) && !defined(CUDIAG_LIBUNWIND_ONLY)

#include <pthread.h>

#include <array>

namespace cudiag::shim {
namespace {

// libgcc's `struct frame_state` and `struct dwarf_eh_bases`, which its ABI fixes.
struct FrameState {
    static constexpr std::size_t registers = 18;
    void* unused[2];
    long frame_offset;
    long arguments_size;
    std::array<long, registers> offsets;
    unsigned short frame_register;
    unsigned short return_address_column;
    std::array<char, registers> how_saved;
};
using TableBases = std::array<void*, 3>;

}  // namespace

extern "C" FrameState* __frame_state_for(Word address, FrameState* state);  // NOLINT: libgcc's name
extern "C" const void* _Unwind_Find_FDE(Word address, TableBases* bases);   // NOLINT: libgcc's name

namespace {

// A rule shares one word with the address that it is for, so threads need no lock. The slot stands for the
// address's low bits. From the top: the address's other bits, the words from the frame's base register to
// its end, the words from there back to the saved rbp or 0, and whether the base is rbp.
constexpr int slot_bits = 14;
constexpr int rule_bits = 31;
constexpr std::uint32_t rule_mask = (1U << rule_bits) - 1;
constexpr int size_shift = 8;
constexpr Word highest_address = Word{1} << (64 - rule_bits + slot_bits);
constexpr Word largest_frame = Word{1} << (rule_bits - size_shift);
constexpr Word farthest_rbp = 127;

// These have a size of 0.
constexpr std::uint32_t outermost = 0;
constexpr std::uint32_t not_covered = 2;

// Two for each slot, so that two addresses of one stack do not keep displacing each other.
std::array<std::array<Word, 2>, 1 << slot_bits> rules;
bool has_rules;

struct StackBounds {
    Word begin, end;
    bool were_sought;
};
thread_local StackBounds own_stack;

[[gnu::noinline]] void find_bounds(StackBounds& bounds) {
    bounds.were_sought = true;
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0) return;
    void* begin = nullptr;
    std::size_t size = 0;
    if (pthread_attr_getstack(&attributes, &begin, &size) == 0) bounds = {word_of(begin), word_of(begin) + size, true};
    pthread_attr_destroy(&attributes);
}

std::uint32_t read_rule(Word return_address) {
    enum : int { rbp = 6, rsp = 7, rip = 16 };
    enum : char { unsaved = 0, at_offset = 1, undefined = 6 };  // GCC 13 moved the last to 7
    constexpr long word = sizeof(Word);
    TableBases bases{};
    FrameState state{};
    if (_Unwind_Find_FDE(return_address - 1, &bases) == nullptr ||
        __frame_state_for(return_address - 1, &state) == nullptr) {
        return not_covered;
    }
    if (state.how_saved[rip] >= undefined) return outermost;
    const auto size = static_cast<Word>(state.frame_offset / word);
    const auto rbp_at = static_cast<Word>(state.how_saved[rbp] == unsaved ? 0 : -state.offsets[rbp] / word);
    const bool is_ordinary =
        state.how_saved[rip] == at_offset && state.offsets[rip] == -word && state.how_saved[rbp] <= at_offset &&
        state.how_saved[rsp] == unsaved && (state.frame_register == rsp || state.frame_register == rbp) &&
        state.frame_offset % word == 0 && size != 0 && size < largest_frame && rbp_at <= std::min(size, farthest_rbp);
    if (!is_ordinary) return not_covered;
    return static_cast<std::uint32_t>(size << size_shift | rbp_at << 1 |
                                      static_cast<Word>(state.frame_register == rbp));
}

[[gnu::noinline]] std::uint32_t find_or_learn_rule(Word address) {
    if (address == 0) return outermost;
    if (address >= highest_address) return not_covered;
    auto& [first, second] = rules[address % rules.size()];
    const Word tag = address >> slot_bits;
    if (const Word entry = load(second); entry >> rule_bits == tag) return entry & rule_mask;
    const std::uint32_t rule = read_rule(address);
    store(has_rules, true);
    store(second, load(first));
    store(first, tag << rule_bits | rule);
    return rule;
}

std::uint32_t rule_for(Word address) {
    const Word entry = std::atomic_ref(rules[address % rules.size()][0]).load(std::memory_order_relaxed);
    if (entry >> rule_bits == address >> slot_bits) [[likely]]
        return entry & rule_mask;
    return find_or_learn_rule(address);
}

// Calls `visit(slot, is_return_address)` for each word of the stack that decides the way up from `frame`.
// Nothing outside this thread's stack is read, whatever a rule says.
template <typename Visit>
[[gnu::no_sanitize_address, gnu::no_sanitize_thread]] bool walk(const Word* frame, std::size_t most, Visit visit) {
    StackBounds& bounds = own_stack;
    if (!bounds.were_sought) find_bounds(bounds);
    const auto* top = reinterpret_cast<const Word*>(bounds.end);
    const Word* rsp = frame + 2;
    const Word* saved_rbp = frame;
    if (word_of(frame) < bounds.begin || rsp > top) return false;
    for (; most != 0; --most) {
        visit(rsp - 1, true);
        const std::uint32_t rule = rule_for(rsp[-1]);
        const Word size = rule >> size_shift;
        if (size == 0) return rule == outermost;
        if ((rule & 1) != 0) {
            visit(saved_rbp, false);
            const auto* rbp = reinterpret_cast<const Word*>(*saved_rbp);
            if (rbp < rsp || rbp > top) return false;
            rsp = rbp;
        }
        rsp += size;
        if (rsp > top) return false;
        if (const Word rbp_at = rule >> 1 & farthest_rbp) saved_rbp = rsp - rbp_at;
    }
    return true;
}

}  // namespace

[[gnu::noinline]] std::size_t unwind_by_rules(std::span<void*> addresses) {
    std::size_t count = 0;
    const auto keep = [&](const Word* slot, bool is_return_address) {
        if (is_return_address && *slot != 0) addresses[count++] = reinterpret_cast<void*>(*slot);
    };
    return walk(static_cast<const Word*>(__builtin_frame_address(0)), addresses.size(), keep) ? count : 0;
}

std::size_t find_deciding_slots(const Word* frame, std::span<const Word*> slots) {
    std::size_t count = 0;
    return walk(frame, slots.size() / 2, [&](const Word* slot, bool) { slots[count++] = slot; }) ? count : 0;
}

void forget_frame_rules() {
    if (!load(has_rules)) return;
    for (auto& slot : rules) {
        for (Word& entry : slot) {
            if (load(entry) != 0) store(entry, 0);
        }
    }
}

}  // namespace cudiag::shim

#else

namespace cudiag::shim {

std::size_t unwind_by_rules(std::span<void*>) { return 0; }
std::size_t find_deciding_slots(const Word*, std::span<const Word*>) { return 0; }
void forget_frame_rules() {}

}  // namespace cudiag::shim

#endif
