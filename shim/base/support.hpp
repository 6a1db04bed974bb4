// Small tools for code that may use neither the C++ library nor locks that outlive fork().
#pragma once

#include <sched.h>
#include <sys/mman.h>

#include <atomic>
#include <bit>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

namespace cudiag::shim {

using Word = std::uint64_t;

inline Word word_of(const void* pointer) { return reinterpret_cast<Word>(pointer); }

// From an address of any alignment.
template <typename T>
T read_as(const void* bytes) {
    T value;
    std::memcpy(&value, bytes, sizeof value);
    return value;
}

// One step of a hash for the paths that every launch takes. Its low bits are poor until mix() ends it.
constexpr Word quick_mix(Word hash, Word word) { return (std::rotl(hash, 27) + word) * 0x9E3779B97F4A7C15ULL; }

template <typename T>
T load(T& shared) {
    return std::atomic_ref(shared).load(std::memory_order_acquire);
}

template <typename T>
void store(T& shared, std::type_identity_t<T> value) {
    std::atomic_ref(shared).store(value, std::memory_order_release);
}

template <typename T>
T increment(T& shared) {
    return std::atomic_ref(shared).fetch_add(1) + 1;
}

template <typename T>
void raise_to(T& shared, std::type_identity_t<T> value) {
    T seen = load(shared);
    while (seen < value && !std::atomic_ref(shared).compare_exchange_weak(seen, value)) {
    }
}

// Zeroed memory that costs nothing until it is touched; null if there is none.
template <typename T>
T* map_zeroed(std::size_t bytes = sizeof(T)) {
    void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return memory == MAP_FAILED ? nullptr : static_cast<T*>(memory);
}

// Differs between a parent and its forked child, so that what the parent held or cached counts for nothing there.
inline constinit std::atomic<std::uint32_t> process_generation = 1;

// Held for short, rare work only. It is free in a forked child, since the holder may not have come along.
class SpinLock {
public:
    void lock() {
        while (!try_lock()) wait_until_free();
    }
    bool try_lock() { return held_in_.exchange(process_generation, std::memory_order_acquire) != process_generation; }
    void unlock() { held_in_.store(0, std::memory_order_release); }

private:
    void wait_until_free() const;

    std::atomic<std::uint32_t> held_in_{0};
};

class Pinned {
public:
    Pinned() = default;
    Pinned(const Pinned&) = delete;
    Pinned& operator=(const Pinned&) = delete;
};

class KeepErrno : Pinned {
public:
    KeepErrno() = default;
    ~KeepErrno() { errno = saved_; }

private:
    int saved_ = errno;
};

// Sleeps without being a thread cancellation point.
void sleep_microseconds(long microseconds);

std::int64_t monotonic_microseconds();
inline std::int64_t monotonic_milliseconds() { return monotonic_microseconds() / 1000; }

std::uint32_t thread_id();

// In a forked child, before anything else.
void begin_next_generation();

}  // namespace cudiag::shim
