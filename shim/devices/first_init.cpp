#include "devices/first_init.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/text.hpp"
#include "record/writer.hpp"
#include "stacks/site.hpp"

namespace cudiag::shim {
namespace {

constexpr std::size_t most_frames = 64;

struct KeptFrame {
    std::array<char, 384> file;
    std::array<char, 64> function;
    std::int32_t line;
};

std::array<Word, most_frames> addresses;
std::array<KeptFrame, most_frames> frames;
std::size_t address_count, frame_count;
std::atomic<bool> is_claimed;
pid_t initialised_by;

template <typename T>
std::span<const T> innermost(const Arena& arena, Ref ref) {
    const std::span<const T> all = arena.list<T>(ref);
    return all.first(std::min(all.size(), most_frames));
}

}  // namespace

void remember_init_site() {
    if (is_claimed.exchange(true)) return;
    const Arena arena = failure_arena();
    const record::Site site = current_site(arena);
    for (const Word address : innermost<Word>(arena, site.native)) addresses[address_count++] = address;
    for (const record::PythonFrame& frame : innermost<record::PythonFrame>(arena, site.python)) {
        KeptFrame& kept = frames[frame_count++];
        keep_text(kept.file, arena.text_at(frame.file));
        keep_text(kept.function, arena.text_at(frame.function));
        kept.line = frame.line;
    }
    store(initialised_by, getpid());
}

void record_ancestors_init_site() {
    record::Header& header = the_record().header;
    const pid_t ancestor = load(initialised_by);
    if (header.forked_after_init == 0 || ancestor == 0 || load(header.init_pid) != 0) return;
    const Arena arena = failure_arena();
    std::array<record::PythonFrame, most_frames> python{};
    for (std::size_t index = 0; index < frame_count; ++index) {
        const KeptFrame& kept = frames[index];
        python[index] = {arena.text(kept.file.data()), arena.text(kept.function.data()), kept.line};
    }
    store(header.init_before_fork.native, arena.values(std::span(addresses).first(address_count)));
    store(header.init_before_fork.python, arena.values(std::span(python).first(frame_count)));
    store(header.init_pid, ancestor);
}

}  // namespace cudiag::shim
