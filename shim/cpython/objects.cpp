#include "cpython/objects.hpp"

namespace cudiag::shim {
namespace {

constexpr std::size_t longest_letter = 4;

std::size_t append_utf8(std::span<char> text, std::size_t size, std::uint32_t point) {
    constexpr std::uint32_t escaped_bytes = 0xDC00;  // how Python holds a file name that is not UTF-8
    if (point < 0x80 || (point & ~0x7FU) == escaped_bytes + 0x80) {
        text[size] = static_cast<char>(point);
        return size + 1;
    }
    const int more = 1 + static_cast<int>(point >= 0x800) + static_cast<int>(point >= 0x10000);
    text[size++] = static_cast<char>(0xFF80U >> more | point >> (6 * more));
    for (int part = more - 1; part >= 0; --part) text[size++] = static_cast<char>(0x80 | (point >> (6 * part) & 63));
    return size;
}

template <typename T = Word>
T read(Word address) {
    return read_field<ChangingMemory, T>(address);
}

// 0 if the instances of this type have none.
Word address_of_dictionary(const PythonLayout& layout, Word object, Word type) {
    constexpr Word has_managed_dictionary = 1 << 4;
    if (layout.minor >= 11 && (read(type + layout.type_flags()) & has_managed_dictionary) != 0)
        return object - layout.managed_dictionary_ahead();
    const auto offset = read<std::int64_t>(type + layout.type_dictionary_offset());
    return offset > 0 ? object + static_cast<Word>(offset) : 0;
}

}  // namespace

template <typename Memory>
std::size_t append_text(const PythonLayout& layout, Word object, std::span<char> text, std::size_t size) {
    const PythonString string = string_at<Memory>(layout, object);
    std::array<std::uint8_t, longest_letter * longest_python_text> buffer{};
    const std::uint8_t* units = Memory::view(string.data, string.length * string.width, buffer);
    for (std::size_t index = 0; units != nullptr && index < string.length && size + longest_letter <= text.size();
         ++index) {
        std::uint32_t point = 0;
        std::memcpy(&point, units + index * string.width, string.width);
        size = append_utf8(text, size, point);
    }
    return size;
}

template std::size_t append_text<OwnMemory>(const PythonLayout&, Word, std::span<char>, std::size_t);
template std::size_t append_text<ChangingMemory>(const PythonLayout&, Word, std::span<char>, std::size_t);

Ref intern_type_name(const PythonLayout& layout, Word type, const Arena& arena) {
    const Word text = read(type + layout.type_name());
    std::array<char, 96> name{};
    std::size_t size = 0;
    while (size < name.size() && (name[size] = read<char>(text + size)) != '\0') ++size;
    return arena.values(std::span(name).first(size));
}

// A table of keys is a header, an index, and entries that end in a key and a value. Instances of a class may share one
// table, and then each has an array of values.
Dictionary::Dictionary(const PythonLayout& layout, Word address) {
    const Word fields = address + layout.dictionary_keys();
    const auto [keys, values] = read<std::array<Word, 2>>(fields);
    if (keys == 0) return;
    const auto header = read<std::array<Word, 5>>(keys);
    Sighting shape{keys + sizeof(Word), header[1]};
    if (layout.minor >= 11) {
        // Three bytes give the size and kind. The version behind them changes, and the top of the count before does
        // not.
        shape = {keys + sizeof(Word) / 2, header[0] >> 32 | header[1] << 32};
        const bool stores_hashes = (header[1] >> 16 & 0xff) == 0;
        entries_ = keys + 4 * sizeof(Word) + (Word{1} << (header[1] >> 8 & 63));
        entry_size_ = (stores_hashes ? 3 : 2) * sizeof(Word);
        count_ = header[3];
    } else {
        const Word slots = header[1];
        entries_ = keys + 5 * sizeof(Word) + slots * (slots > 0xffff ? 4 : 1 + static_cast<Word>(slots > 0xff));
        entry_size_ = 3 * sizeof(Word);
        count_ = header[4];
    }
    constexpr std::size_t most_items = 1 << 16;
    count_ = std::min(count_, most_items);
    values_ = values != 0 ? values + layout.first_split_value() : 0;
    proof_ = {{{fields, keys}, {fields + sizeof(Word), values}, shape}};
}

std::span<const Dictionary::Item> Dictionary::items(std::size_t first, std::span<Item> room) const {
    const std::size_t count = first < count_ ? std::min({count_ - first, room.size(), most_at_once}) : 0;
    std::array<std::uint8_t, most_at_once * 3 * sizeof(Word)> entries{};
    std::array<std::uint8_t, most_at_once * sizeof(Word)> values{};
    const Word start = entries_ + first * entry_size_, first_value = values_ + first * sizeof(Word);
    if (count == 0 || ChangingMemory::view(start, count * entry_size_, entries) == nullptr) return {};
    if (values_ != 0 && ChangingMemory::view(first_value, count * sizeof(Word), values) == nullptr) return {};
    for (std::size_t index = 0; index < count; ++index) {
        const std::size_t key = (index + 1) * entry_size_ - 2 * sizeof(Word), value = key + sizeof(Word);
        room[index] = {start + key, read_as<Word>(&entries[key]), {start + value, read_as<Word>(&entries[value])}};
        if (values_ != 0)
            room[index].value = {first_value + index * sizeof(Word), read_as<Word>(&values[index * sizeof(Word)])};
    }
    return room.first(count);
}

bool AttributeFinder::is_name(Word key) const {
    std::array<std::uint8_t, 32> text{};
    return key != 0 && read(key + layout_.object_size()) == name_.size() &&
           ChangingMemory::view(key + layout_.ascii_header, name_.size(), text) != nullptr &&
           std::memcmp(text.data(), name_.data(), name_.size()) == 0;
}

AttributeFinder::Trail AttributeFinder::find(Word object, Word type) {
    constexpr std::size_t most_attributes = 4 * Dictionary::most_at_once;
    const Word slot = address_of_dictionary(layout_, object, type);
    const Word address = slot != 0 ? read(slot) : 0;
    if (address == 0 || address % sizeof(Word) != 0) return {};  // no code has asked for its `__dict__` yet
    const Dictionary attributes(layout_, address);
    std::array<Dictionary::Item, Dictionary::most_at_once> room{};
    for (std::size_t first = 0; first < most_attributes; first += room.size()) {
        const auto items = attributes.items(first, room);
        auto found = known_key_ != 0 ? std::ranges::find(items, known_key_, &Dictionary::Item::key) : items.end();
        if (found == items.end())
            found = std::ranges::find_if(items, [&](const Dictionary::Item& item) { return is_name(item.key); });
        if (found == items.end() || found->value.value == 0) continue;
        known_key_ = found->key;
        const auto [keys, values, shape] = attributes.proof();
        return {{{slot, address}, keys, values, shape, found->value}};
    }
    return {};
}

}  // namespace cudiag::shim
