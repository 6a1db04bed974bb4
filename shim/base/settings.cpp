#include "base/settings.hpp"

#include <unistd.h>

#include <cstdlib>
#include <ctime>
#include <string_view>

#include "base/support.hpp"
#include "base/text.hpp"
#include "cudiag/record.hpp"

namespace cudiag::shim {
namespace {

constexpr long default_deadline_ms = 2000;
constexpr long default_scan_mib = 16;

Settings values;
bool are_read;

std::string_view variable(const char* name) {
    const char* value = std::getenv(name);
    return value != nullptr ? value : "";
}

bool is_on(const char* name) { return !variable(name).empty() && variable(name) != "0"; }

long positive_number(const char* name, long fallback) {
    const long number = number_in_variable(name);
    return number > 0 && number < INT_MAX ? number : fallback;
}

std::int64_t stall_ms() {
    constexpr double longest_seconds = 1e9;
    const std::string_view text = variable("CUDIAG_STALL");
    char* end = nullptr;
    const double seconds = std::strtod(text.data(), &end);
    const bool is_valid = !text.empty() && *end == '\0' && seconds >= 0 && seconds < longest_seconds;
    return is_valid ? static_cast<std::int64_t>(seconds * 1000) : record::default_stall_ms;
}

[[gnu::cold, gnu::noinline]] void read_settings() {
    const std::string_view mode = variable("CUDIAG_MODE");
    if (mode == "async") values.mode = Mode::async;
    if (mode == "off") values.mode = Mode::off;
    values.unknown_mode = values.mode == Mode::sync && !mode.empty() && mode != "sync";

    values.use_cupti = is_on("CUDIAG_CUPTI");
    values.use_dumps = is_on("CUDIAG_DUMP");
    values.keep_record = is_on("CUDIAG_KEEP");
    values.has_spool = !variable("CUDIAG_SPOOL").empty();
    values.use_companion = variable("CUDIAG_COMPANION") != "0";
    values.deadline_microseconds = 1000 * positive_number("CUDIAG_DEADLINE_MS", default_deadline_ms);
    values.stall_ms = stall_ms();
    values.scan_bytes = static_cast<Word>(positive_number("CUDIAG_SCAN_MIB", default_scan_mib)) << 20;
    values.marker_period = static_cast<Word>(positive_number("CUDIAG_MARKER_EVERY", 1));

    values.has_visible_devices = std::getenv("CUDA_VISIBLE_DEVICES") != nullptr;
    keep_text(values.visible_devices, variable("CUDA_VISIBLE_DEVICES"));
    keep_text(values.report_folder, variable("CUDIAG_DIR"));
    keep_text(values.run_marker, variable(record::marker_variable));
    const std::string_view temporary = variable("TMPDIR");
    keep_text(values.temporary_folder, temporary.starts_with('/') ? temporary : "/tmp");
    if (getcwd(values.working_folder.data(), values.working_folder.size()) == nullptr) values.working_folder[0] = '\0';

    timespec now{};
    clock_gettime(CLOCK_REALTIME, &now);
    values.started_ms = now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
}

}  // namespace

long number_in_variable(const char* name) { return std::strtol(variable(name).data(), nullptr, 10); }

const Settings& settings() {
    // The first call comes from a library constructor, the shim's or an earlier one, so it has no rival.
    if (!load(are_read)) {
        read_settings();
        store(are_read, true);
    }
    return values;
}

}  // namespace cudiag::shim
