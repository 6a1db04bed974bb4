#include "cpython/stack.hpp"

#include "cpython/frames.hpp"
#include "cpython/interpreter.hpp"
#include "cpython/known_stacks.hpp"
#include "cpython/lines.hpp"
#include "cpython/objects.hpp"

namespace cudiag::shim {
namespace {

constexpr std::size_t most_threads = 64;
constexpr std::size_t fewest_frames = 20;

template <typename Memory>
Ref intern_text(const PythonLayout& layout, Word field, const Arena& arena) {
    std::array<char, 4 * longest_python_text> utf8{};
    return arena.intern(utf8.data(), append_text<Memory>(layout, read_field<Memory>(field), utf8, 0));
}

template <typename Memory>
PythonLine line_at(const PythonLayout& layout, Word code, std::int64_t offset) {
    const Word table = read_field<Memory>(code + layout.code_lines);
    const std::size_t size = read_field<Memory>(table + layout.object_size());
    std::array<std::uint8_t, std::is_same_v<Memory, OwnMemory> ? 1 : 32768> buffer{};
    const std::uint8_t* bytes = Memory::view(table + layout.bytes_data(), size, buffer);
    const int first_line = read_field<Memory, std::int32_t>(code + layout.code_first_line);
    return bytes != nullptr ? python_line(layout.lines, {bytes, size}, first_line, offset) : PythonLine{};
}

template <typename Memory>
Ref intern_stack(const PythonLayout& layout, Word thread, const Arena& arena) {
    std::array<record::PythonFrame, deepest_python_stack + 1> frames{};
    std::array<record::PythonSpan, deepest_python_stack> spans{};
    std::size_t count = 0;
    walk_started_frames<Memory>(layout, thread, [&](Word code, std::int64_t offset) {
        const PythonLine line = line_at<Memory>(layout, code, offset);
        spans[count] = line.span;
        frames[count++] = {intern_text<Memory>(layout, code + layout.code_file, arena),
                           intern_text<Memory>(layout, code + layout.code_name, arena), line.number};
    });
    if (count == 0 || layout.lines != LineFormat::locations || arena.is_crowded())
        return arena.stack(std::span(frames).first(count), fewest_frames);
    frames[count].file = arena.values(std::span(spans).first(count));
    return arena.intern(frames.data(), count * sizeof(record::PythonFrame) + sizeof(Ref));
}

// Stands for the stack's files, functions and lines, wherever its code lies.
Word hash_of_contents(const PythonLayout& layout, Word thread) {
    Word hash = 0;
    const auto add = [&](Word data, std::size_t size) { hash = hash_bytes(reinterpret_cast<void*>(data), size, hash); };
    walk_started_frames<OwnMemory>(layout, thread, [&](Word code, std::int64_t offset) {
        for (const Word field : {layout.code_file, layout.code_name}) {
            const PythonString string = string_at<OwnMemory>(layout, read_field<OwnMemory>(code + field));
            hash = mix(hash, string.width);
            add(string.data, string.length * string.width);
        }
        const Word table = read_field<OwnMemory>(code + layout.code_lines);
        add(table + layout.bytes_data(), read_field<OwnMemory>(table + layout.object_size()));
        hash = mix(mix(hash, static_cast<Word>(offset)),
                   read_field<OwnMemory, std::uint32_t>(code + layout.code_first_line));
    });
    return hash;
}

[[gnu::noinline]] Ref intern_own_stack(const Interpreter& interpreter, Word thread, const Arena& arena) {
    const Word key = hash_of_contents(*interpreter.layout, thread);
    if (key == 0) return 0;
    Ref stack = arena.recall(key);
    if (stack == 0 && !arena.is_full())
        stack = arena.remember(key, intern_stack<OwnMemory>(*interpreter.layout, thread, arena));
    remember_python_stack(interpreter, thread, arena, stack);
    return stack;
}

}  // namespace

Ref python_stack(const Arena& arena) {
    const Interpreter* interpreter = running_interpreter();
    const Word thread = interpreter != nullptr ? interpreter->this_thread() : 0;
    if (thread == 0) return 0;
    const Ref known = known_python_stack(*interpreter, thread, arena);
    return known != 0 ? known : intern_own_stack(*interpreter, thread, arena);
}

Ref other_python_stacks(const Arena& arena) {
    const Interpreter* interpreter = running_interpreter();
    if (interpreter == nullptr) return 0;
    std::array<Ref, most_threads> stacks{};
    std::size_t count = 0;
    Word thread = interpreter->first_thread(interpreter->main_interpreter());
    for (std::size_t seen = 0; thread != 0 && seen < most_threads; ++seen) {
        if (const Ref stack = intern_stack<ChangingMemory>(*interpreter->layout, thread, arena))
            stacks[count++] = stack;
        thread = read_field<ChangingMemory>(thread + python_offset::thread_next);
    }
    return arena.values(std::span(stacks).first(count));
}

}  // namespace cudiag::shim
