#include "sources/record/formats.hpp"

#include <fmt/format.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "cudiag/record_format_1.hpp"
#include "support/system/files.hpp"

namespace cudiag {
namespace {

namespace old = record::format_1;
using record::Part;
using record::Section;
using record::section_of;

constexpr const char* cut_in_header = "the record is cut short within its header";

template <typename T>
std::size_t read_into(T& value, const ReadBytes& read, std::size_t offset) {
    return read({reinterpret_cast<char*>(&value), sizeof value}, offset);
}

// The largest parts fill from their start, and the header counts how far.
std::uint64_t entries_in_use(const Section& own, const record::Header& header) {
    if (own.part == Part::arena) return header.arena_used;
    const bool is_by_launch = own.part == Part::launches || own.part == Part::arguments || own.part == Part::parameters;
    return is_by_launch ? header.launch_count : own.count;
}

// As `read`, but past `in_use` bytes it ends at a stretch of zeros, since the rest would only fill the page cache.
// It looks that far because the process may have written more since its header was read.
std::size_t read_used(const ReadBytes& read, std::span<char> into, std::size_t offset, std::size_t in_use) {
    static constexpr std::array<char, 32 << 10> stretch{};
    std::size_t done = read(into.first(in_use), offset);
    while (done < into.size()) {
        const std::span next = into.subspan(done, std::min(stretch.size(), into.size() - done));
        const std::size_t size = read(next, offset + done);
        done += size;
        if (size < next.size()) break;
        if (std::memcmp(next.data(), stretch.data(), size) != 0) continue;
        char last = 0;
        return read_into(last, read, offset + into.size() - 1) != 0 ? into.size() : done;
    }
    return done;
}

// Members that the stored entries lack stay zero, and those that this cudiag does not know are passed over.
// Returns whether all entries were there.
bool load_section(const ReadBytes& read, const Section& stored, const Section& own, record::Record& record) {
    const std::size_t count = std::min(stored.count, own.count);
    const std::span into(reinterpret_cast<char*>(&record) + own.offset, count * own.entry_size);
    if (stored.entry_size == own.entry_size) {
        const std::size_t in_use = std::min<std::uint64_t>(count, entries_in_use(own, record.header));
        const std::size_t size = read_used(read, into, stored.offset, in_use * own.entry_size);
        std::ranges::fill(into.first(size).last(size % own.entry_size), 0);
        return size == into.size();
    }
    for (std::size_t index = 0; index < count; ++index) {
        const std::span entry = into.subspan(index * own.entry_size, std::min(stored.entry_size, own.entry_size));
        if (read(entry, stored.offset + index * stored.entry_size) == entry.size()) continue;
        std::ranges::fill(entry, 0);
        return false;
    }
    return true;
}

void load_sections(const ReadBytes& read, std::span<const Section> table, std::span<const Part> only,
                   LoadedRecord& loaded) {
    for (const Section& own : record::sections) {
        const auto stored = std::ranges::find(table, own.part, &Section::part);
        const bool is_wanted = only.empty() || own.part == Part::header || std::ranges::count(only, own.part) != 0;
        if (stored == table.end() || !is_wanted || load_section(read, *stored, own, *loaded.data)) continue;
        if (own.part == Part::header) throw UserError(cut_in_header);
        loaded.is_cut = true;
    }
}

// But for its header, format 1 is the present one with shorter entries and no table.
constexpr auto sections_of_format_1 = std::to_array<Section>({
    section_of<old::Failure>(Part::fault, offsetof(old::Record, fault)),
    section_of<decltype(old::Record::devices)>(Part::devices, offsetof(old::Record, devices)),
    section_of<decltype(old::Record::failures)>(Part::failures, offsetof(old::Record, failures)),
    section_of<decltype(old::Record::streams)>(Part::streams, offsetof(old::Record, streams)),
    section_of<decltype(old::Record::launches)>(Part::launches, offsetof(old::Record, launches)),
    section_of<decltype(old::Record::arguments)>(Part::arguments, offsetof(old::Record, arguments)),
    {Part::memory, offsetof(old::Record, memory), offsetof(old::Memory, live), 1},
    section_of<decltype(old::Memory::live)>(Part::live_memory, offsetof(old::Record, memory.live)),
    section_of<decltype(old::Memory::freed)>(Part::freed_memory, offsetof(old::Record, memory.freed)),
    {Part::job, offsetof(old::Record, job), offsetof(old::Job, reached), 1},
    section_of<decltype(old::Job::communicators)>(Part::communicators, offsetof(old::Record, job.communicators)),
    section_of<decltype(old::Job::collectives)>(Part::collectives, offsetof(old::Record, job.collectives)),
    section_of<decltype(old::Record::arena)>(Part::arena, offsetof(old::Record, arena)),
});

// A member that is put anywhere but at the end would move these.
#define ENDS_ALIKE(type, last) (offsetof(old::type, last) == offsetof(record::type, last))
static_assert(ENDS_ALIKE(Failure, argument_count) && ENDS_ALIKE(Device, uuid) && ENDS_ALIKE(Stream, destroyed) &&
              ENDS_ALIKE(Launch, has_marker) && ENDS_ALIKE(LaunchArguments, pointer_count) &&
              ENDS_ALIKE(Memory, pageable_is_legal) && ENDS_ALIKE(Allocation, kind) && ENDS_ALIKE(Job, has_captured) &&
              ENDS_ALIKE(Communicator, state) && ENDS_ALIKE(Collective, device) && ENDS_ALIKE(Graph, left_out) &&
              ENDS_ALIKE(Module, end) && ENDS_ALIKE(ValueScan, is_real) &&
              sizeof(old::PythonFrame) == sizeof(record::PythonFrame) &&
              sizeof(old::CapturedKernel) == sizeof(record::CapturedKernel));
#undef ENDS_ALIKE

record::Header upgraded(const old::Header& header) {
    return {.pid = header.pid,
            .parent_pid = header.parent_pid,
            .started_ms = header.started_ms,
            .ending = static_cast<record::Ending>(header.ending),
            .ending_code = header.ending_code,
            .host = header.host,
            .working_folder = header.working_folder,
            .report_folder = header.report_folder,
            .executable = header.executable,
            .python_version = header.python_version,
            .rank = header.rank,
            .visible_devices_at_start = header.visible_devices_at_start,
            .visible_devices_at_init = header.visible_devices_at_init,
            .variables = header.variables,
            .command = header.command,
            .init_before_fork = {header.init_before_fork.native, header.init_before_fork.python},
            .init_pid = header.init_pid,
            .driver_path = header.driver_path,
            .driver_version = header.driver_version,
            .device_count = header.device_count,
            .modules = header.modules,
            .stream_count = header.stream_count,
            .mode = static_cast<Mode>(header.mode),
            .has_fault = header.has_fault,
            .has_refused_launch = header.has_refused_launch,
            .markers_failed = header.markers_failed,
            .forked_after_init = header.forked_after_init,
            .launches_before_fault = header.launches_before_fault,
            .failure_count = header.failure_count,
            .failures_before_last_work = header.failures_before_last_work,
            .launch_count = header.launch_count,
            .arena_used = header.arena_used};
}

record::Lapses lapses_in_format_1(const record::Launch& launch, const record::Header& header) {
    if (header.mode == Mode::off) return 0;
    if (header.mode == Mode::sync) return record::lapse::unexplained;
    if (launch.has_marker != 0) return record::lapse::values_unconfirmed;
    return record::lapse::values_unconfirmed |
           (header.markers_failed != 0 ? record::lapse::markers_refused : record::lapse::unexplained);
}

void load_format_1(const ReadBytes& read, std::span<const Part> only, LoadedRecord& loaded) {
    record::Record& record = *loaded.data;
    old::Header header{};
    if (read_into(header, read, 0) != sizeof header) throw UserError(cut_in_header);
    record.header = upgraded(header);
    load_sections(read, sections_of_format_1, only, loaded);

    decltype(old::Job::reached) reached{};  // what events had shown
    read_into(reached, read, offsetof(old::Record, job.reached));
    for (std::size_t slot = 0; slot < reached.size(); ++slot) {
        record::Stream& stream = record.streams[slot];
        stream.completed = std::max(stream.completed, reached[slot]);
        stream.spared = 0;                                      // it was `blocked`
        stream.last_launch = stream.kernels = stream.enqueued;  // only kernels and graphs took tickets
    }
    for (record::Launch& launch : record.launches) {
        if (launch.number != 0) launch.lapses = lapses_in_format_1(launch, record.header);
    }
}

// A record ends at a page that cannot be read, so that a reader's overrun shows: ASan does not watch mapped memory.
constexpr std::size_t largest_page = 64 << 10;
constexpr std::size_t record_padding = -sizeof(record::Record) % largest_page;
constexpr std::size_t guard_offset = record_padding + sizeof(record::Record);

// The parts that stay empty cost nothing. calloc() would clear them all, from its second record on.
LoadedRecord empty_record() {
    void* pages = mmap(nullptr, guard_offset + largest_page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) throw std::bad_alloc();
    LoadedRecord loaded;
    loaded.data.reset(reinterpret_cast<record::Record*>(static_cast<char*>(pages) + record_padding));
    if (mprotect(pages, guard_offset, PROT_READ | PROT_WRITE) != 0) throw std::bad_alloc();
    return loaded;
}

}  // namespace

void LoadedRecord::Unmap::operator()(record::Record* record) const {
    munmap(reinterpret_cast<char*>(record) - record_padding, guard_offset + largest_page);
}

LoadedRecord load_record(const ReadBytes& read, std::span<const Part> only) {
    record::Contents contents{};
    const std::size_t size = read_into(contents, read, 0);
    if (contents.magic != record::magic) throw UserError("it is not a cudiag record");
    if (size < offsetof(record::Contents, sections)) throw UserError(cut_in_header);
    if (contents.version < 1 || contents.version > record::format_version) {
        throw UserError(fmt::format("the record has format {}, and this cudiag reads formats 1 to {}", contents.version,
                                    record::format_version));
    }
    LoadedRecord loaded = empty_record();
    if (contents.version == 1) {
        load_format_1(read, only, loaded);
        return loaded;
    }
    if (size < sizeof contents) throw UserError(cut_in_header);
    const auto table =
        std::span(contents.sections).first(std::min<std::size_t>(contents.section_count, contents.sections.size()));
    if (std::ranges::count(table, Part::header, &Section::part) != 1)
        throw UserError("its table of sections is damaged");
    loaded.is_damaged = table.size() != contents.section_count;
    load_sections(read, table, only, loaded);
    return loaded;
}

}  // namespace cudiag
