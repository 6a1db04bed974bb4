// Reads CPython's strings, instances and dictionaries. Other threads may change the last two at any moment.
#pragma once

#include <string_view>

#include "cpython/frames.hpp"
#include "record/arena.hpp"

namespace cudiag::shim {

// A word of the interpreter's memory, and what it held when it was read.
struct Sighting {
    Word address, value;

    bool still_holds() const { return read_field<OwnMemory>(address) == value; }
};

// Appends a str to the first `size` bytes of `text`, as far as it fits, and returns the new size.
template <typename Memory>
std::size_t append_text(const PythonLayout& layout, Word object, std::span<char> text, std::size_t size);

// The object must be alive.
inline Word type_of(const PythonLayout& layout, Word object) {
    return read_field<OwnMemory>(object + layout.object_type());
}

Ref intern_type_name(const PythonLayout& layout, Word type, const Arena& arena);

class Dictionary {
public:
    struct Item {
        Word key_address;
        Word key;
        Sighting value;
    };

    // Empty if it cannot be read.
    Dictionary(const PythonLayout& layout, Word address);

    // The items from `first` on, as many as fit. A deleted one has no value.
    std::span<const Item> items(std::size_t first, std::span<Item> room) const;

    // While the dictionary lives and these hold, in this order, its items lie where they did.
    std::array<Sighting, 3> proof() const { return proof_; }

    static constexpr std::size_t most_at_once = 24;

private:
    std::array<Sighting, 3> proof_{};
    Word entries_ = 0, values_ = 0;
    std::size_t count_ = 0, entry_size_ = 0;
};

// Finds one attribute in the `__dict__` of many objects.
class AttributeFinder {
public:
    // From an object to the attribute's value, which is the last. Each lies in memory that those before it prove alive.
    using Trail = std::array<Sighting, 5>;

    AttributeFinder(const PythonLayout& layout, std::string_view name) : layout_(layout), name_(name) {}

    // All zero if the object has no such attribute.
    Trail find(Word object, Word type);

private:
    bool is_name(Word key) const;

    const PythonLayout& layout_;
    std::string_view name_;
    Word known_key_ = 0;  // most objects share one str for it
};

}  // namespace cudiag::shim
