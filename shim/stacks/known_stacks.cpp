#include "stacks/known_stacks.hpp"

#include <utility>

#include "loader/loader.hpp"
#include "stacks/frame_rules.hpp"
#include "stacks/native_stack.hpp"

namespace cudiag::shim {
namespace {

// A check holds a slot's distance from the frame in its low bits, and the slot's value above them.
constexpr int distance_bits = 16;
constexpr Word farthest = (1 << distance_bits) - 1;

struct KnownStack {
    Word ref : 24;
    Word first_check : 24;
    Word check_count : 16;  // 0 for a stack that cannot be recognised
};
static_assert(sizeof(record::Record::arena) < 1 << 24);

// Once these are full, further stacks are unwound each time.
std::array<Word, 96 << 10> checks;
Word checks_used;
constinit HashIndex<4096> known_stacks;

// In order from the innermost, so each slot that is read is known by then to be one of this stack's.
[[gnu::no_sanitize_address]] bool is_current(KnownStack stack, const Word* frame) {
#pragma GCC unroll 4
    for (const Word check : std::span(checks).subspan(stack.first_check, stack.check_count)) {
        if (frame[check & farthest] != check >> distance_bits) return false;
    }
    return stack.check_count != 0;
}

[[gnu::noinline]] void remember(Word key, Ref ref, const Word* frame) {
    std::array<const Word*, 2 * deepest_native_stack> found{};
    if (ref == 0 || load(checks_used) + found.size() > checks.size()) return;
    auto slots = std::span(found).first(find_deciding_slots(frame, found));
    for (const Word* slot : slots) {
        if (std::cmp_greater(slot - frame, farthest) || *slot >> (64 - distance_bits) != 0) slots = {};
    }
    Word next = std::atomic_ref(checks_used).fetch_add(slots.size());
    if (next + slots.size() > checks.size()) return;
    const KnownStack stack{ref & 0xffffffU, next & 0xffffffU, slots.size() & 0xffffU};
    for (const Word* slot : slots) checks[next++] = *slot << distance_bits | static_cast<Word>(slot - frame);
    known_stacks.insert(key, std::bit_cast<Word>(stack));
}

}  // namespace

[[gnu::noinline]] Ref launch_stack(Ref kernel, const Arena& arena) {
    constexpr Word stacks_at_one_depth = 4;
    const auto* frame = static_cast<const Word*>(__builtin_frame_address(0));
    const Word place = mix(mix(mix(0, kernel), word_of(frame)), load(unload_count) << 32 | process_generation);
    for (Word attempt = 0; attempt < stacks_at_one_depth; ++attempt) {
        const Word key = mix(place, attempt);
        const Word known = known_stacks.find(key);
        if (known == 0) {
            const Ref ref = NativeStack().intern(arena);
            remember(key, ref, frame);
            return ref;
        }
        if (const auto stack = std::bit_cast<KnownStack>(known); is_current(stack, frame)) return stack.ref;
    }
    return NativeStack().intern(arena);
}

}  // namespace cudiag::shim
