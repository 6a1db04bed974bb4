// Append-only storage for blobs, each distinct one stored once.
#pragma once

#include <algorithm>
#include <cstring>
#include <span>
#include <string_view>

#include "base/hash_index.hpp"
#include "cudiag/hash.hpp"
#include "cudiag/record.hpp"

namespace cudiag::shim {

using record::Ref;
using BlobIndex = HashIndex<65536>;

class Arena {
public:
    Arena(std::span<char> bytes, std::uint32_t& used, BlobIndex& index) : bytes_(bytes), used_(used), index_(index) {}

    // 0 if there is no room. A zero byte always follows the blob.
    Ref intern(const void* data, std::size_t size) const {
        const Word hash = hash_bytes(data, size);
        if (const Ref known = recall(hash)) return known;
        const Ref ref = allocate(sizeof(record::Blob) + size + 1);
        if (ref == 0) return 0;
        const record::Blob blob{static_cast<std::uint32_t>(size), static_cast<std::uint32_t>(hash)};
        std::memcpy(&bytes_[ref], &blob, sizeof blob);
        std::memcpy(&bytes_[ref + sizeof blob], data, size);
        return remember(hash, ref);
    }

    Ref text(std::string_view text) const { return intern(text.data(), text.size()); }

    template <typename T>
    Ref value(const T& value) const {
        static_assert(std::has_unique_object_representations_v<T>);
        return intern(&value, sizeof value);
    }

    template <typename T>
    Ref values(std::span<T> values) const {
        return values.empty() ? 0 : intern(values.data(), values.size_bytes());
    }

    template <typename T>
    const T* at(Ref ref) const {
        return reinterpret_cast<const T*>(&bytes_[ref + sizeof(record::Blob)]);
    }

    const char* text_at(Ref ref, const char* absent = "") const { return ref != 0 ? at<char>(ref) : absent; }

    template <typename T>
    std::span<const T> list(Ref ref) const {
        if (ref == 0) return {};
        return {at<T>(ref), read_as<record::Blob>(&bytes_[ref]).size / sizeof(T)};
    }

    bool is_crowded() const { return load(used_) > bytes_.size() / 2; }

    // A stack's innermost frames only, once the arena is crowded. Stacks that differ further out then share a blob.
    template <typename T>
    Ref stack(std::span<T> frames, std::size_t fewest) const {
        return values(is_crowded() ? frames.first(std::min(frames.size(), fewest)) : frames);
    }

    // Whether a stack might no longer fit, with its names.
    bool is_full() const {
        constexpr std::size_t room_for_a_stack = 16 << 10;
        return load(used_) + room_for_a_stack > bytes_.size();
    }

    // A cache from any key to a blob, for results that are slow to work out.
    Ref recall(Word key) const { return static_cast<Ref>(index_.find(key)); }
    Ref remember(Word key, Ref ref) const {
        if (ref != 0) index_.insert(key, ref);
        return ref;
    }

private:
    Ref allocate(std::size_t size) const {
        constexpr std::size_t alignment = 8;
        size = (size + alignment - 1) / alignment * alignment;
        std::uint32_t used = load(used_);
        do {
            if (used + size + alignment > bytes_.size()) return 0;
        } while (!std::atomic_ref(used_).compare_exchange_weak(used, static_cast<std::uint32_t>(used + size)));
        return used + alignment;  // offset 0 stays free, to mean none
    }

    std::span<char> bytes_;
    std::uint32_t& used_;
    BlobIndex& index_;
};

}  // namespace cudiag::shim
