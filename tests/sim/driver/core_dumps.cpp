#include "driver/core_dumps.hpp"

#include <unistd.h>

#include <cstdio>
#include <ctime>

#include "driver/limits.hpp"

namespace sim {
namespace {

struct DumpSettings {
    bool is_on = false, aborts = true, shows_progress = false;
    std::string file;
};

DumpSettings& dump_settings() {
    static auto& settings = *new DumpSettings;
    return settings;
}

std::string variable(const char* name) {
    const char* value = std::getenv(name);
    return value != nullptr ? value : "";
}

bool is_known_flag(const std::string& flag) {
    static const auto& since = *new std::map<std::string, int>{{"skip_nonrelocated_elf_images", 12040},
                                                               {"skip_global_memory", 12040},
                                                               {"skip_shared_memory", 12040},
                                                               {"skip_local_memory", 12040},
                                                               {"skip_abort", 12040},
                                                               {"skip_constbank_memory", 12050}};
    return since.contains(flag) && since.at(flag) <= driver_version();
}

// Other faults, such as the hardware's, give no dump.
std::optional<Exception> exception_of(CUresult status) {
    switch (status) {
        case CUDA_ERROR_ILLEGAL_ADDRESS: return Exception{14, "CUDBG_EXCEPTION_WARP_ILLEGAL_ADDRESS"};
        case CUDA_ERROR_MISALIGNED_ADDRESS: return Exception{6, "CUDBG_EXCEPTION_WARP_MISALIGNED_ADDRESS"};
        case CUDA_ERROR_ILLEGAL_INSTRUCTION: return Exception{4, "CUDBG_EXCEPTION_WARP_ILLEGAL_INSTRUCTION"};
        case CUDA_ERROR_ASSERT: return assertion;
        default: return std::nullopt;
    }
}

std::string dump_path() {
    std::array<char, 256> host{};
    gethostname(host.data(), host.size() - 1);
    std::string path = dump_settings().file.empty() ? "core_%t_%h_%p.nvcudmp" : dump_settings().file;
    const std::map<std::string, std::string> values{
        {"%t", std::to_string(std::time(nullptr))}, {"%h", host.data()}, {"%p", std::to_string(getpid())}};
    for (const auto& [mark, value] : values) {
        for (auto at = path.find(mark); at != std::string::npos; at = path.find(mark)) path.replace(at, 2, value);
    }
    return path;
}

void write_to(const std::string& path, const std::string& bytes) {
    const bool is_command = path.starts_with('|');
    // NOLINTNEXTLINE(cert-env33-c, bugprone-command-processor): the user's command is the documented behaviour
    std::FILE* file = is_command ? popen(path.c_str() + 1, "w") : std::fopen(path.c_str(), "w");
    if (file == nullptr) return;
    std::fwrite(bytes.data(), 1, bytes.size(), file);
    is_command ? pclose(file) : std::fclose(file);
}

void show_progress(const DumpContents& dump, const RunningGrid& grid, Exception exception, const std::string& path) {
    if (!dump_settings().shows_progress) {
        std::fputs("Starting GPU coredump generation\n", stderr);
        return;
    }
    std::ostringstream address;
    address << "0x" << std::hex << dump.error_address;
    for (const std::string& line :
         {"Detected an exception of type " + (exception.name + (" (" + std::to_string(exception.number) + ")")),
          "  - Device: " + std::to_string(grid.function->module->context->device->ordinal),
          "  - SM: " + std::to_string(dump.multiprocessor), std::string("  - Warp: 0"), "  - PC " + address.str(),
          std::string("Stack trace (lane masks: active 0xFFFFFFFF, valid 0xFFFFFFFF):"),
          "  #0\t" + address.str() + "\t" + grid.function->name, "Writing ELF file to " + path,
          std::string("All done")})
        std::fprintf(stderr, "[00:00:00.000000] coredump: %s\n", line.c_str());
}

struct DumpedRun {
    Fault operator()() const;

    std::function<Fault()> run;
    RunningGrid grid;
};

std::vector<RunningGrid> others_running_in(const Context& context) {
    std::vector<RunningGrid> grids;
    for (const StreamPointer& stream : machine().busy_streams) {
        const auto* other = stream->is_running ? stream->queue.front().run.target<DumpedRun>() : nullptr;
        if (other != nullptr && stream->context == &context && grids.size() + 2 < limits::multiprocessors)
            grids.push_back(other->grid);
    }
    return grids;
}

Fault DumpedRun::operator()() const {
    Fault fault = run();
    const std::optional<Exception> exception = exception_of(fault.status);
    if (!exception) return fault;
    std::vector<RunningGrid> grids = others_running_in(*grid.function->module->context);
    grids.push_back(grid);
    const DumpContents dump = dump_of(grids, *exception);
    const std::string path = dump_path();
    show_progress(dump, grid, *exception, path);
    write_to(path, dump.bytes);
    // From a thread of the driver's own, with its lock held, and before an assertion's text is printed.
    if (dump_settings().aborts) std::thread(std::abort).join();
    return fault;
}

}  // namespace

void read_dump_settings() {
    DumpSettings& settings = dump_settings();
    settings = {variable("CUDA_ENABLE_COREDUMP_ON_EXCEPTION") == "1",
                variable("CUDA_ENABLE_CPU_COREDUMP_ON_EXCEPTION") != "0",
                variable("CUDA_COREDUMP_SHOW_PROGRESS") == "1", variable("CUDA_COREDUMP_FILE")};
    for (const std::string& flag : split(variable("CUDA_COREDUMP_GENERATION_FLAGS"), ',')) {
        if (!is_known_flag(flag)) {
            std::fprintf(stderr, "WARNING: Ignoring unknown coredump flag '%s'\n", flag.c_str());
        } else if (flag == "skip_abort") {
            settings.aborts = false;
        }
    }
}

void dump_at_fault(Operation& operation, const RunningGrid& grid) {
    if (dump_settings().is_on) operation.run = DumpedRun{std::move(operation.run), grid};
}

}  // namespace sim
