#include "record/writer.hpp"

#include <unistd.h>

#include <climits>
#include <cstdio>
#include <cstdlib>
#include <mutex>

#include "hooks/layers.hpp"
#include "job/job.hpp"
#include "process/settings.hpp"
#include "process/variables.hpp"
#include "record/record_file.hpp"

namespace cudiag::shim {
namespace {

constexpr std::size_t reserved_for_failures = 1 << 20;

record::Record* published;
record::Record* mapped;
BlobIndex* blob_index;
std::uint32_t generation = 1;
bool turned_off;
bool parent_had_initialised;
SpinLock lock;

void describe_process(record::Header& header) {
    const Arena arena = failure_arena();
    const Settings& given = settings();
    std::array<char, PATH_MAX> text{};
    header.pid = getpid();
    header.parent_pid = getppid();
    header.started_ms = given.started_ms;
    header.mode = given.mode;
    header.device_count = -1;
    header.forked_after_init = static_cast<std::uint8_t>(parent_had_initialised);
    header.stream_count = record::overflow_stream + 1;
    header.working_folder = arena.text(given.working_folder.data());
    header.report_folder = arena.text(given.report_folder.data());
    header.visible_devices_at_start =
        intern_visible_devices(given.has_visible_devices ? given.visible_devices.data() : nullptr);
    if (gethostname(text.data(), text.size() - 1) == 0) header.host = arena.text(text.data());
    if (const ssize_t size = readlink("/proc/self/exe", text.data(), text.size()); size > 0) {
        header.executable = arena.intern(text.data(), static_cast<std::size_t>(size));
    }
    for (const char* name : {"RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID"}) {
        if (const char* rank = std::getenv(name); rank != nullptr && header.rank == 0) header.rank = arena.text(rank);
    }
    header.deadline_ms = static_cast<std::uint32_t>(given.deadline_microseconds / 1000);
    header.scan_mib = static_cast<std::uint32_t>(given.scan_bytes >> 20);
    if (const char* layer = layer_ahead()) header.layer_ahead = arena.text(layer);
}

void write_contents(record::Contents& contents) {
    std::ranges::copy(record::sections, contents.sections.begin());
    contents.section_count = record::sections.size();
    contents.version = record::format_version;
    contents.magic = record::magic;
}

void create_record() {
    blob_index = map_zeroed<BlobIndex>();
    mapped = blob_index != nullptr ? map_record() : nullptr;
    if (mapped == nullptr) {
        say("there is no memory for a record, so this process is not watched");
        store(turned_off, true);
        return;
    }
    describe_process(mapped->header);
    write_contents(mapped->contents);
    record_variables();
    record_job_identity();
    tell_supervisor_of_cuda_use();
    if (settings().unknown_mode) say("CUDIAG_MODE must be sync, async or off; using sync");
    store(published, mapped);
}

}  // namespace

record::Record* open_record() {
    if (record::Record* record = load(published)) return record;
    if (load(turned_off)) return nullptr;
    const std::lock_guard guard(lock);
    if (published == nullptr && !turned_off) create_record();
    return published;
}

record::Record* existing_record() { return load(published); }

record::Record& the_record() { return *mapped; }

Arena history_arena() {
    return {std::span(mapped->arena).first(mapped->arena.size() - reserved_for_failures), mapped->header.arena_used,
            *blob_index};
}

Arena failure_arena() { return {mapped->arena, mapped->header.arena_used, *blob_index}; }

std::uint32_t record_generation() { return generation; }

Ref intern_visible_devices(const char* value) {
    if (value == nullptr) return failure_arena().text("-");
    std::array<char, sizeof(Settings::visible_devices) + 1> text{};
    std::snprintf(text.data(), text.size(), "=%s", value);
    return failure_arena().text(text.data());
}

void note_work_succeeded() {
    record::Header& header = mapped->header;
    raise_to(header.failures_before_last_work, load(header.failure_count));
}

void reset_record_after_fork() {
    lock.unlock();
    if (mapped == nullptr) return;
    if (published != nullptr && published->header.device_count > 0) parent_had_initialised = true;
    abandon_record(mapped);
    madvise(blob_index, sizeof *blob_index, MADV_DONTNEED);
    published = nullptr;
    ++generation;
}

}  // namespace cudiag::shim
