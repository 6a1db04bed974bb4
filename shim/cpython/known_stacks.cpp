// Addresses do not identify code: those of a freed code object, and of its parts, are soon reused by the next one.
// From 3.12 each has a serial number. Before that, its file name, function name and line table each vouch for
// themselves: by the hash that CPython keeps in them once it has needed one, or else by comparison with a copy.
#include "cpython/known_stacks.hpp"

#include <utility>

#include "cpython/frames.hpp"
#include "cpython/lines.hpp"

namespace cudiag::shim {
namespace {

using TwoWords [[gnu::vector_size(16), gnu::aligned(8), gnu::may_alias]] = Word;

// A `slot` is the field of a code object that points to the part. The key has shown that object to be on the stack.
struct ShortText {
    Word slot;
    TwoWords bytes;  // with the terminator, and what lies behind it in the same block of memory
};

struct LongPart {
    Word slot;
    Word size_field;
    Ref copy;
    std::uint32_t compared : 24;
    std::uint32_t data_offset : 8;
};

// The functions of one file share its name, which need be compared only once.
struct SharedPart {
    Word slot, compared_slot;
};

template <typename T>
struct StoredList {
    Ref ref;
    std::uint32_t count;
};

struct KnownStack {
    Ref stack;
    StoredList<ShortText> short_texts;
    StoredList<LongPart> long_parts;
    StoredList<SharedPart> shared_parts;
};

// Once this is full, further stacks are hashed whole each time.
alignas(Word) std::array<char, 3 << 20> memo_bytes;
std::uint32_t memo_used;
constinit BlobIndex memo_index;

Arena memo() { return {memo_bytes, memo_used, memo_index}; }

template <typename T>
std::span<const T> entries_of(StoredList<T> list) {
    return {memo().at<T>(list.ref), list.count};
}

template <typename T = Word>
[[gnu::always_inline]] inline T read_own(Word address) {
    return read_field<OwnMemory, T>(address);
}

// Python's blocks are aligned to 16 bytes, and so is the text in the versions that come here.
[[gnu::no_sanitize_address]] TwoWords start_of_text(Word slot, Word header) {
    return *reinterpret_cast<const TwoWords*>(*reinterpret_cast<const Word*>(slot) + header);
}

[[gnu::noinline]] bool are_unchanged(std::span<const ShortText> texts, Word header) {
    TwoWords changes{};
#pragma GCC unroll 8
    for (const ShortText& text : texts) changes |= start_of_text(text.slot, header) ^ text.bytes;
    return (changes[0] | changes[1]) == 0;
}

[[gnu::always_inline]] inline Word key_of(const PythonLayout& layout, Word thread, const Arena& arena) {
    Word hash = 0;
    walk_frames<OwnMemory>(layout, thread, [&](Word frame, Word code) {
        // From 3.11 a frame's callers mostly lie just below it, and following their chain is what takes the time.
        __builtin_prefetch(reinterpret_cast<const void*>(frame - 512));
        __builtin_prefetch(reinterpret_cast<const void*>(frame - 576));
        const auto hash_of = [&](Word field) { return read_own(read_own(code + field) + layout.cached_hash()); };
        const Word at = frame + layout.frame_instruction;
        const Word position = layout.code_instructions != 0 ? read_own(at) : code + read_own<std::uint32_t>(at);
        const Word first_line = read_own<std::uint32_t>(code + layout.code_first_line);
        // Numbers that move in small steps are kept apart, or their steps could cancel out. Beside a serial number
        // the hashes still tell code apart after Py_Finalize(), when the numbering starts again.
        hash = quick_mix(hash, position + (first_line << 40) + hash_of(layout.code_lines) + hash_of(layout.code_file));
        hash += code + hash_of(layout.code_name);
        if (layout.code_serial != 0) hash = quick_mix(hash, read_own<std::uint32_t>(code + layout.code_serial));
    });
    hash = mix(hash, read_own(thread + python_offset::thread_interpreter));
    return mix(mix(hash, word_of(arena.at<char>(0))), process_generation);
}

[[gnu::always_inline]] inline bool parts_are_unchanged(const PythonLayout& layout, const KnownStack& known) {
    const auto is_still_shared = [](const SharedPart& part) {
        return read_own(part.slot) == read_own(part.compared_slot);
    };
    const auto equals_its_copy = [&](const LongPart& part) {
        const Word object = read_own(part.slot);
        const auto* data = reinterpret_cast<const void*>(object + part.data_offset);
        return read_own(object + layout.object_size()) == part.size_field &&
               std::memcmp(data, memo().at<char>(part.copy), part.compared) == 0;
    };
    return are_unchanged(entries_of(known.short_texts), layout.ascii_header) &&
           std::ranges::all_of(entries_of(known.shared_parts), is_still_shared) &&
           std::ranges::all_of(entries_of(known.long_parts), equals_its_copy);
}

template <std::size_t Version>
[[gnu::flatten]] Ref recognise(Word thread, const Arena& arena) {
    static constexpr PythonLayout layout = python_layouts[Version];
    const Ref found = memo().recall(key_of(layout, thread, arena));
    if (found == 0) return 0;
    const KnownStack& known = *memo().at<KnownStack>(found);
    return layout.code_serial != 0 || parts_are_unchanged(layout, known) ? known.stack : 0;
}

constexpr auto recognisers = []<std::size_t... Versions>(std::index_sequence<Versions...>) {
    return std::array{&recognise<Versions>...};
}(std::make_index_sequence<python_layouts.size()>());

template <typename T>
class GrowingList {
public:
    std::span<const T> entries() const { return std::span(entries_).first(std::min(count_, entries_.size())); }

    void add(const T& entry) {
        if (count_++ < entries_.size()) entries_[count_ - 1] = entry;
    }

    // False if it does not fit.
    bool store(StoredList<T>& list) const {
        list = {memo().values(entries()), static_cast<std::uint32_t>(count_)};
        return count_ <= entries_.size() && (list.ref != 0 || count_ == 0);
    }

private:
    std::array<T, 2 * deepest_python_stack> entries_{};
    std::size_t count_ = 0;
};

// Copies of the parts of a stack's code that have no hash.
class Copies {
public:
    explicit Copies(const PythonLayout& layout) : layout_(layout) {}

    void add_frame(Word code, std::int64_t offset) {
        if (layout_.code_serial != 0) {
            is_sound_ = is_sound_ && read_own<std::uint32_t>(code + layout_.code_serial) != 0;  // 0 once they run out
            return;
        }
        add_text(code + layout_.code_file);
        add_text(code + layout_.code_name);
        add_table(code + layout_.code_lines, offset);
    }

    // 0 if the stack cannot be recognised.
    Ref store(Ref stack) const {
        KnownStack known{.stack = stack};
        const bool is_whole = is_sound_ && shorts_.store(known.short_texts) && longs_.store(known.long_parts) &&
                              shared_.store(known.shared_parts);
        return is_whole ? memo().value(known) : 0;
    }

private:
    bool has_hash(Word slot) const { return read_own<std::int64_t>(read_own(slot) + layout_.cached_hash()) != -1; }

    void add_text(Word slot) {
        const auto is_listed = [&](const auto& list) {
            return std::ranges::any_of(list.entries(), [&](const auto& entry) { return entry.slot == slot; });
        };
        if (has_hash(slot) || is_listed(shorts_) || is_listed(longs_) || is_listed(shared_)) return;
        for (const LongPart& other : longs_.entries()) {
            if (read_own(other.slot) != read_own(slot)) continue;
            shared_.add({slot, other.slot});
            return;
        }
        const PythonString string = string_at<OwnMemory>(layout_, read_own(slot));
        const std::size_t size = string.length * string.width;
        if (string.data != read_own(slot) + layout_.ascii_header) {
            is_sound_ = is_sound_ && size != 0;
            // Its kind comes first: a string of the same length in narrower characters ends sooner.
            add_long(slot, read_own(slot) + layout_.string_state(), 1, 1);
        } else if (size < sizeof(ShortText::bytes)) {
            shorts_.add({slot, start_of_text(slot, layout_.ascii_header)});
            return;
        }
        add_long(slot, string.data, size, size);
    }

    void add_table(Word slot, std::int64_t offset) {
        if (has_hash(slot)) return;
        constexpr std::size_t step = 64;  // so that stacks which differ by a line or two share their list
        const Word data = read_own(slot) + layout_.bytes_data();
        const std::span table(reinterpret_cast<const std::uint8_t*>(data),
                              read_own(read_own(slot) + layout_.object_size()));
        const std::size_t deciding = python_line(layout_.lines, table, 0, offset).deciding_bytes;
        add_long(slot, data, table.size(), std::min(table.size(), (deciding + step - 1) / step * step));
    }

    void add_long(Word slot, Word data, std::size_t size, std::size_t compared) {
        const Word object = read_own(slot);
        const LongPart part{slot, read_own(object + layout_.object_size()),
                            memo().intern(reinterpret_cast<void*>(data), size),
                            static_cast<std::uint32_t>(compared) & 0xffffffU, static_cast<std::uint8_t>(data - object)};
        const auto covers_it = [&](const LongPart& other) {
            return other.slot == slot && other.copy == part.copy && other.compared >= compared;
        };
        is_sound_ = is_sound_ && part.copy != 0;
        if (std::ranges::none_of(longs_.entries(), covers_it)) longs_.add(part);
    }

    const PythonLayout& layout_;
    GrowingList<ShortText> shorts_;
    GrowingList<LongPart> longs_;
    GrowingList<SharedPart> shared_;
    bool is_sound_ = true;
};

}  // namespace

Ref known_python_stack(const Interpreter& interpreter, Word thread, const Arena& arena) {
    return recognisers[static_cast<std::size_t>(interpreter.layout - python_layouts.data())](thread, arena);
}

[[gnu::noinline]] void remember_python_stack(const Interpreter& interpreter, Word thread, const Arena& arena,
                                             Ref stack) {
    const PythonLayout& layout = *interpreter.layout;
    // Each interpreter numbers its own code, and only the main one's address is never another's.
    const bool is_in_main = read_own(thread + python_offset::thread_interpreter) == interpreter.main_interpreter();
    if (stack == 0 || memo().is_full() || (layout.code_serial != 0 && !is_in_main)) return;
    const Word key = key_of(layout, thread, arena);
    Copies copies(layout);
    walk_started_frames<OwnMemory>(layout, thread,
                                   [&](Word code, std::int64_t offset) { copies.add_frame(code, offset); });
    // Another thread may have hashed a part meanwhile, and then neither the key nor a copy vouches for it.
    if (key_of(layout, thread, arena) == key) memo().remember(key, copies.store(stack));
}

}  // namespace cudiag::shim
