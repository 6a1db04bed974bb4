#include "record/writer.hpp"

#include <utility>

#include "base/format.hpp"
#include "base/settings.hpp"
#include "record/record_file.hpp"

namespace cudiag::shim {
namespace {

constexpr std::size_t reserved_for_failures = 1 << 20;

record::Record* published;
record::Record* mapped;
BlobIndex* blob_index;
bool parent_had_initialised;

}  // namespace

bool create_record() {
    blob_index = map_zeroed<BlobIndex>();
    mapped = blob_index != nullptr ? map_record() : nullptr;
    if (mapped != nullptr) mapped->header.forked_after_init = static_cast<std::uint8_t>(parent_had_initialised);
    return mapped != nullptr;
}

void publish_record() { store(published, mapped); }

record::Record* existing_record() { return load(published); }

record::Record& the_record() { return *mapped; }

Arena history_arena() {
    return {std::span(mapped->arena).first(mapped->arena.size() - reserved_for_failures), mapped->header.arena_used,
            *blob_index};
}

Arena failure_arena() { return {mapped->arena, mapped->header.arena_used, *blob_index}; }

Ref intern_visible_devices(const char* value) {
    if (value == nullptr) return failure_arena().text("-");
    std::array<char, sizeof(Settings::visible_devices) + 1> text{};
    return failure_arena().text(format_into(text, FMT_COMPILE("={}"), value));
}

void note_work_succeeded() {
    record::Header& header = mapped->header;
    raise_to(header.failures_before_last_work, load(header.failure_count));
    if (after_next_work != nullptr) [[unlikely]]
        std::exchange(after_next_work, nullptr)();
}

void reset_record_after_fork() {
    if (mapped == nullptr) return;
    if (published != nullptr && published->header.device_count > 0) parent_had_initialised = true;
    abandon_record(mapped);
    madvise(blob_index, sizeof *blob_index, MADV_DONTNEED);
    published = nullptr;
}

}  // namespace cudiag::shim
