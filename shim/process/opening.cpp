#include "process/opening.hpp"

#include <unistd.h>

#include <cstdlib>
#include <mutex>

#include "base/format.hpp"
#include "base/settings.hpp"
#include "companion/visits.hpp"
#include "loader/targets.hpp"
#include "process/rerun.hpp"
#include "process/variables.hpp"
#include "record/supervisor.hpp"

namespace cudiag::shim {
namespace {

bool turned_off;
SpinLock opening_lock;

void describe_process(record::Header& header) {
    const Arena arena = failure_arena();
    const Settings& given = settings();
    std::array<char, PATH_MAX> text{};
    header.pid = getpid();
    header.parent_pid = getppid();
    header.started_ms = given.started_ms;
    header.mode = given.mode;
    header.device_count = -1;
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
    header.stall_ms = given.stall_ms;
    header.scan_mib = static_cast<std::uint32_t>(given.scan_bytes >> 20);
    if (const char* layer = layer_ahead()) header.layer_ahead = arena.text(layer);
}

void write_contents(record::Contents& contents) {
    std::ranges::copy(record::sections, contents.sections.begin());
    contents.section_count = record::sections.size();
    contents.version = record::format_version;
    contents.magic = record::magic;
}

[[gnu::cold, gnu::noinline]] void begin_record() {
    const std::lock_guard guard(opening_lock);
    if (existing_record() != nullptr || turned_off) return;
    if (!create_record()) {
        say(FMT_COMPILE("there is no memory for a record, so this process is not watched"));
        store(turned_off, true);
        return;
    }
    describe_process(the_record().header);
    write_contents(the_record().contents);
    record_variables();
    record_job_identity();
    look_for_earlier_reports();
    wake_supervisor();
    if (settings().unknown_mode) say(FMT_COMPILE("CUDIAG_MODE must be sync, async or off; using sync"));
    publish_record();
}

}  // namespace

record::Record* open_record() {
    if (existing_record() == nullptr && !load(turned_off)) {
        begin_record();
        call_companion();
    }
    return existing_record();
}

}  // namespace cudiag::shim
