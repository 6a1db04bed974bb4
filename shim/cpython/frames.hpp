// Walks CPython's frames in its memory.
#pragma once

#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <span>

#include "base/support.hpp"
#include "cpython/layout.hpp"

namespace cudiag::shim {

constexpr std::size_t deepest_python_stack = 128;
constexpr std::size_t longest_python_text = 1024;
constexpr Word tag_bits = 7;  // set in 3.14's references

// This thread's frames stand still while it is inside a CUDA call.
struct OwnMemory {
    static const std::uint8_t* view(Word address, std::size_t, std::span<std::uint8_t>) {
        return reinterpret_cast<const std::uint8_t*>(address);
    }
};

// Another thread's can be freed at any moment, so the kernel copies them and a bad address is only an error.
struct ChangingMemory {
    static const std::uint8_t* view(Word address, std::size_t size, std::span<std::uint8_t> buffer) {
        const iovec local{buffer.data(), size};
        const iovec remote{reinterpret_cast<void*>(address), size};
        const bool copied =
            size <= buffer.size() && process_vm_readv(getpid(), &local, 1, &remote, 1, 0) == static_cast<ssize_t>(size);
        return copied ? buffer.data() : nullptr;
    }
};

template <typename Memory, typename T = Word>
T read_field(Word address) {
    if constexpr (std::is_same_v<Memory, OwnMemory>) return read_as<T>(reinterpret_cast<const void*>(address));
    std::array<std::uint8_t, sizeof(T)> buffer{};
    return Memory::view(address, sizeof(T), buffer) != nullptr ? read_as<T>(buffer.data()) : T{};
}

// Calls `visit(frame, code)` for each frame, innermost first.
template <typename Memory, typename Visit>
[[gnu::always_inline]] inline void walk_frames(const PythonLayout& layout, Word thread, Visit visit,
                                               std::size_t most = deepest_python_stack) {
    Word frame = read_field<Memory>(thread + layout.thread_frame);
    if (frame != 0 && layout.cframe_frame >= 0)
        frame = read_field<Memory>(frame + static_cast<Word>(layout.cframe_frame));
    for (std::size_t left = most; frame != 0; frame = read_field<Memory>(frame + layout.frame_previous)) {
        if (left-- == 0) return;
        if (layout.frame_owner != 0 &&
            read_field<Memory, std::uint8_t>(frame + layout.frame_owner) >= first_owner_without_code) {
            continue;
        }
        const Word code = read_field<Memory>(frame + layout.frame_code) & ~(layout.minor >= 14 ? tag_bits : 0);
        if (std::is_same_v<Memory, OwnMemory> || code != 0) visit(frame, code);
    }
}

// Of one of this thread's frames; 0 if it has none, or no longer has.
inline Word first_argument(const PythonLayout& layout, Word frame, Word code) {
    if (read_field<OwnMemory, std::int32_t>(code + layout.code_argument_count) == 0) return 0;
    return read_field<OwnMemory>(frame + layout.frame_locals) & ~tag_bits;
}

// A thread that joins replaces the array of copies, and frees the old one without waiting for a thread in a CUDA call.
inline Word copy_of_bytecode(const PythonLayout& layout, Word code, Word index) {
    for (int tries = 0; tries < 4; ++tries) {
        const Word copies = read_field<ChangingMemory>(code + layout.code_copies);
        const Word copy = read_field<ChangingMemory>(copies + python_offset::first_copy + index * sizeof(Word));
        if (read_field<ChangingMemory>(code + layout.code_copies) == copies) return copy;
    }
    return 0;
}

// In bytes from the start of the frame's bytecode; negative before that start, or if it cannot be read.
template <typename Memory>
std::int64_t instruction_offset(const PythonLayout& layout, Word frame, Word code) {
    const Word position = frame + layout.frame_instruction;
    if (layout.code_instructions == 0) {
        const std::int64_t index = read_field<Memory, std::int32_t>(position);
        return layout.lines == LineFormat::lnotab ? index : 2 * index;
    }
    const Word copy = layout.code_copies != 0 ? read_field<Memory, std::uint32_t>(frame + layout.frame_copy) : 0;
    const Word start = copy != 0 ? copy_of_bytecode(layout, code, copy) : code + layout.code_instructions;
    return start != 0 ? static_cast<std::int64_t>(read_field<Memory>(position) - start) : -1;
}

// Python hides the others, such as the one that 3.13 puts beneath a call of __init__ once it is hot.
template <typename Memory, typename Visit>
void walk_started_frames(const PythonLayout& layout, Word thread, Visit visit) {
    walk_frames<Memory>(layout, thread, [&](Word frame, Word code) {
        const std::int64_t offset = instruction_offset<Memory>(layout, frame, code);
        if (layout.code_first_traceable == 0 ||
            offset >= std::int64_t{2} * read_field<Memory, std::int32_t>(code + layout.code_first_traceable)) {
            visit(code, offset);
        }
    });
}

struct PythonString {
    Word data = 0;
    std::size_t length = 0;
    std::size_t width = 1;
};

template <typename Memory>
PythonString string_at(const PythonLayout& layout, Word object) {
    constexpr unsigned kind = 7, compact = 8, ascii = 16;
    const unsigned state = read_field<Memory, std::uint32_t>(object + layout.string_state()) >> layout.string_kind_bit;
    if ((state & compact) == 0 || (state & kind) > 4) return {object};
    return {object + ((state & ascii) != 0 ? layout.ascii_header : layout.compact_header),
            std::min<std::size_t>(read_field<Memory>(object + layout.object_size()), longest_python_text),
            state & kind};
}

}  // namespace cudiag::shim
