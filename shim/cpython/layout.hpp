// Where each CPython keeps its frames, as byte offsets on 64-bit Linux.
#pragma once

#include <array>
#include <cstdint>

namespace cudiag::shim {

enum class LineFormat : std::uint8_t { lnotab, linetable, locations };

struct PythonLayout {
    int minor;
    bool is_free_threaded;
    LineFormat lines;
    std::uint8_t thread_frame;  // PyThreadState: frame, cframe or current_frame
    std::int8_t cframe_frame;   // _PyCFrame::current_frame, or -1 without one
    std::uint8_t frame_previous, frame_code, frame_instruction;
    std::uint8_t frame_owner;  // 0 where every frame runs Python code
    std::uint16_t frame_locals;
    std::uint8_t code_argument_count, code_file, code_name, code_first_line, code_lines;
    std::uint8_t code_instructions;     // 0 where a frame holds an index and not a pointer
    std::uint8_t code_first_traceable;  // 0 where every frame has started
    std::uint8_t code_serial;           // co_version; 0 where code objects are not numbered
    std::uint8_t ascii_header, compact_header;
    std::uint8_t string_kind_bit = 2;              // within a str's state; `compact` and `ascii` follow it
    std::uint8_t code_copies = 0, frame_copy = 0;  // co_tlbc and tlbc_index, where threads have their own bytecode

    // Of any object, and of a type or a dict. An object's own members begin at object_size().
    constexpr unsigned object_type() const { return object_size() - 8; }
    constexpr unsigned managed_dictionary_ahead() const { return is_free_threaded ? 8 : 24; }
    constexpr unsigned type_name() const { return object_size() + 8; }
    constexpr unsigned type_flags() const { return object_size() + 152; }
    constexpr unsigned type_dictionary_offset() const { return object_size() + 272; }
    constexpr unsigned dictionary_keys() const { return object_size() + 16; }
    constexpr unsigned first_split_value() const { return minor >= 13 ? 8 : 0; }

    // Of a str or bytes.
    constexpr unsigned object_size() const { return is_free_threaded ? 32 : 16; }
    constexpr unsigned cached_hash() const { return object_size() + 8; }
    constexpr unsigned string_state() const { return object_size() + 16; }
    constexpr unsigned bytes_data() const { return object_size() + 16; }
};

inline constexpr std::array<PythonLayout, 9> python_layouts{{
    {9, false, LineFormat::lnotab, 24, -1, 24, 32, 104, 0, 360, 16, 104, 112, 40, 120, 0, 0, 0, 48, 72},
    {10, false, LineFormat::linetable, 24, -1, 24, 32, 96, 0, 352, 16, 104, 112, 40, 120, 0, 0, 0, 48, 72},
    {11, false, LineFormat::locations, 56, 8, 48, 32, 56, 0, 72, 56, 112, 120, 72, 136, 184, 168, 0, 48, 72},
    {12, false, LineFormat::locations, 56, 0, 8, 0, 56, 70, 72, 52, 112, 120, 68, 136, 192, 176, 92, 40, 56},
    {13, false, LineFormat::locations, 72, -1, 8, 0, 56, 70, 72, 52, 112, 120, 68, 136, 200, 184, 92, 40, 56},
    {14, false, LineFormat::locations, 72, -1, 8, 0, 56, 74, 80, 52, 112, 120, 68, 136, 208, 192, 92, 40, 56},
    {15, false, LineFormat::locations, 72, -1, 8, 0, 56, 74, 80, 52, 112, 120, 68, 136, 208, 192, 92, 40, 56},
    {13, true, LineFormat::locations, 72, -1, 8, 0, 56, 70, 72, 68, 128, 136, 84, 152, 216, 200, 108, 56, 72},
    {14,  true, LineFormat::locations, 72, -1, 8, 0, 56, 78, 80, 68, 128, 136, 84, 152, 232, 208, 108, 56, 72, 8,
     224, 72},
}};

// The same in all of them.
namespace python_offset {
constexpr std::uint8_t thread_next = 8;
constexpr std::uint8_t thread_interpreter = 16;
constexpr std::uint8_t first_copy = 8;  // in _PyCodeArray
}  // namespace python_offset

constexpr std::uint8_t first_owner_without_code = 3;

}  // namespace cudiag::shim
