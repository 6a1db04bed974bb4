#include "failures/dumps.hpp"

#include <sys/random.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <cstdlib>
#include <mutex>

#include "base/format.hpp"
#include "base/settings.hpp"
#include "base/text.hpp"
#include "driver/api.hpp"
#include "memory/host_memory.hpp"
#include "process/ending.hpp"
#include "process/reporter.hpp"
#include "process/variables.hpp"
#include "record/record_file.hpp"
#include "record/writer.hpp"
#include "streams/order.hpp"
#include "streams/staged_values.hpp"
#include "streams/streams.hpp"

namespace cudiag::shim {
namespace {

constexpr const char* enabling_variable = "CUDA_ENABLE_COREDUMP_ON_EXCEPTION";
constexpr const char* file_variable = "CUDA_COREDUMP_FILE";
constexpr std::string_view own_file_ending = ".%p.nvcudmp";

SpinLock lock;
std::uint32_t prepared_in;  // a process_generation
decltype(record::Header::dump_file) file_pattern;
std::array<char, sizeof file_pattern + 32> file_setting;

std::string_view variable(const char* name) {
    const char* value = std::getenv(name);
    return value != nullptr ? value : "";
}

// setenv() may free the list that another thread is reading, so this makes a new list and leaves the old one.
void put_variable(const char* setting) {
    const std::string_view name(setting, std::strchr(setting, '=') + 1);
    std::size_t count = 0;
    for ([[maybe_unused]] const char* entry : Environment()) ++count;
    char** list = map_zeroed<char*>((count + 2) * sizeof(char*));
    if (list == nullptr) return;
    std::size_t kept = 0;
    for (char* entry : Environment()) {
        if (kept < count && !std::string_view(entry).starts_with(name)) list[kept++] = entry;
    }
    list[kept] = const_cast<char*>(setting);
    store(environ, list);
}

// Older drivers know fewer flags, and warn of the others.
const char* lightweight_setting() {
    constexpr int first_with_flags = 12040;
    const int version = load(the_record().header.driver_version);
    if (version < first_with_flags) return "CUDA_ENABLE_LIGHTWEIGHT_COREDUMP=1";
    return version == first_with_flags
               ? "CUDA_COREDUMP_GENERATION_FLAGS=skip_nonrelocated_elf_images,skip_global_memory,skip_shared_memory,"
                 "skip_local_memory"
               : "CUDA_COREDUMP_GENERATION_FLAGS=skip_nonrelocated_elf_images,skip_global_memory,skip_shared_memory,"
                 "skip_local_memory,skip_constbank_memory";
}

bool has_room_for_dump() {
    constexpr Word needed = 1 << 30;
    struct statvfs folder {};
    rlimit limit{};
    return *record_path() != '\0' && getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur >= needed &&
           statvfs(record_path(), &folder) == 0 &&
           (folder.f_blocks == 0 || folder.f_bavail * folder.f_frsize >= needed);
}

// Others can see the record's name, and must not be able to put a link where the driver will write.
void name_own_file() {
    std::uint32_t secret = 0;
    [[maybe_unused]] const auto size = getrandom(&secret, sizeof secret, GRND_NONBLOCK);
    format_into(file_setting, FMT_COMPILE("{}={}.{}{}"), file_variable, record_path(), secret, own_file_ending);
    put_variable(file_setting.data());
}

// Whatever the user has set stays. A dump with memory in it may fill a disk, so it goes where the driver puts it.
void ask_for_dump() {
    const std::string_view file = variable(file_variable);
    const bool is_parents = contains(file, record::file_suffix) && file.ends_with(own_file_ending);
    if (!variable(enabling_variable).empty() && !is_parents) {
        if (variable(enabling_variable) == "0")
            say(FMT_COMPILE("{} is 0, so there will be no GPU core dump"), enabling_variable);
        return;
    }
    const bool has_chosen_contents =
        !variable("CUDA_COREDUMP_GENERATION_FLAGS").empty() || !variable("CUDA_ENABLE_LIGHTWEIGHT_COREDUMP").empty();
    if (is_parents || (file.empty() && !has_chosen_contents)) {
        if (!has_room_for_dump()) {
            say(FMT_COMPILE("{} has no room for a file of 1 GiB, so there will be no GPU core dump; set TMPDIR or {}"),
                settings().temporary_folder.data(), file_variable);
            if (is_parents) put_variable("CUDA_ENABLE_COREDUMP_ON_EXCEPTION=0");
            return;
        }
        name_own_file();
    }
    if (!has_chosen_contents) put_variable(lightweight_setting());
    put_variable("CUDA_ENABLE_COREDUMP_ON_EXCEPTION=1");
}

// As the driver would name it now: the program may change its folder.
void note_dump_file() {
    record::Header& header = the_record().header;
    std::span<char> rest = header.dump_file;
    const auto add = [&](std::string_view text) {
        rest = rest.subspan(format_into(rest, FMT_COMPILE("{}"), text).size());
    };
    std::array<char, sizeof file_pattern> part{};
    std::string_view pattern = file_pattern.data();
    if (!pattern.starts_with('/') && !pattern.starts_with('|') && getcwd(part.data(), part.size()) != nullptr) {
        add(part.data());
        add("/");
    }
    while (!pattern.empty()) {
        const bool is_host = pattern.starts_with("%h"), is_pid = pattern.starts_with("%p");
        if (is_host) add(failure_arena().text_at(header.host));
        if (is_pid) add(format_into(part, FMT_COMPILE("{}"), header.pid));
        if (!is_host && !is_pid) add({pattern.data(), 1});
        pattern.remove_prefix(is_host || is_pid ? 2 : 1);
    }
}

// What a failed call would have had recorded. The driver may hold its locks, so it is not called.
void look_before_abort() {
    record::Record* record = existing_record();
    if (record == nullptr || record->header.pid != getpid() || record->header.dump_file[0] == '\0') return;
    note_dump_file();
    if (has_fault()) return;
    record->header.fault_ms = monotonic_milliseconds();
    for (record::Stream& stream : named_streams()) read_marker(stream);
    scan_staged_values();
    record_host_ranges();
}

}  // namespace

void prepare_for_dump() {
    const KeepErrno keep_errno;
    const std::lock_guard guard(lock);
    if (prepared_in == process_generation) return;
    prepared_in = process_generation;
    if (settings().use_dumps) {
        record_driver_identity();
        ask_for_dump();
    }
    if (variable(enabling_variable).empty() || variable(enabling_variable) == "0") return;
    keep_text(file_pattern, variable(file_variable).empty() ? "core_%t_%h_%p.nvcudmp" : variable(file_variable));
    the_record().header.dump_file_is_shared = static_cast<std::uint8_t>(!contains(file_pattern.data(), "%p"));
    note_dump_file();
    record_variables();
}

void watch_for_dump() {
    const KeepErrno keep_errno;
    if (the_record().header.dump_file[0] == '\0' || !watch_for_abort(look_before_abort)) return;
    locate_reporter();
    record_host_memory(0);
}

}  // namespace cudiag::shim
