#include "sources/machine/measure.hpp"

#include <re2/re2.h>

#include <ranges>

#include "names/libraries.hpp"
#include "names/statuses.hpp"
#include "names/versions.hpp"
#include "sources/binary/linkage.hpp"
#include "sources/machine/driver_probe.hpp"
#include "sources/machine/host.hpp"
#include "sources/machine/nvml.hpp"
#include "support/system/programs.hpp"
#include "support/text/pattern.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

// The statuses after which each measure is worth its time.
constexpr std::array about_driver{3, 34, 35, 36, 100, 304, 802, 803, 804, 999};
constexpr std::array about_gpus{2, 3, 46, 100, 101, 214, 216, 220, 999};
constexpr std::array about_hardware{3, 46, 214, 220, 999};

bool any_returned(const Evidence& evidence, std::span<const int> codes) {
    return std::ranges::any_of(evidence.failures, [&](const FailedCall& call) {
        return std::ranges::any_of(codes, [&](int code) { return returned(call, code); });
    });
}

// A path may hold spaces, so it reaches back to the colon that ends the words before it.
const std::string path_form = R"((?:^|: |['"(])([^:'"(]+))";

std::optional<LoadFailure> parse_line(const std::string& line) {
    static const RE2 not_found(R"((([^\s:'"(]+): cannot open shared object file: No such file or directory))",
                               RE2::Latin1);
    static const RE2 program(R"(^([^:]+): error while loading shared libraries)", RE2::Latin1);
    static const RE2 undefined(path_form + R"(: (undefined symbol: (\w+)(?:, version ([\w.]+))?))", RE2::Latin1);
    static const RE2 not_defined(path_form + R"(: (symbol (\w+),? version \S+ not defined in file (\S+)))",
                                 RE2::Latin1);
    static const RE2 no_version(R"(([^\s:/]+): (version [`']([\w.]+)' not found \(required by ([^)]+)\)))",
                                RE2::Latin1);
    LoadFailure failure;
    if (RE2::PartialMatch(line, not_found, &failure.message, &failure.library)) {
        RE2::PartialMatch(line, program, &failure.needed_by);
    } else if (RE2::PartialMatch(line, undefined, &failure.needed_by, &failure.message, &failure.symbol,
                                 &failure.library) ||
               RE2::PartialMatch(line, not_defined, &failure.needed_by, &failure.message, &failure.symbol,
                                 &failure.library)) {
        if (!is_cuda_library(failure.library)) failure.library = stem_of_symbol(failure.symbol);
        return failure.library.empty() ? std::nullopt : std::optional(failure);
    } else {
        RE2::PartialMatch(line, no_version, &failure.library, &failure.message, &failure.symbol, &failure.needed_by);
    }
    failure.library = std::string(file_name(failure.library));
    return is_cuda_library(failure.library) ? std::optional(failure) : std::nullopt;
}

// The loader names a program as it was typed.
std::string locate(const std::string& typed, const Surroundings& surroundings) {
    const auto found = contains(typed, "/") ? std::nullopt : find_program(typed);
    return found.value_or(surroundings.working_folder / typed).lexically_normal();
}

// A static runtime that finds no driver, or an old one, makes no call that fails. Its message is the same for both,
// and this machine can tell them apart.
void add_unusable_driver(Evidence& evidence) {
    const Status refusal = status_of(Library::runtime, status::insufficient_driver);
    if (!evidence.failures.empty() || !contains_any(evidence.output->final_error, {refusal.name, refusal.message}))
        return;
    Evidence here;
    const Answers answers = Probe(ask_driver, std::chrono::seconds(10)).wait();
    read_driver_answers(answers, here);
    const bool suits_every_runtime = here.machine.driver_version / 1000 >= newest_cuda_major;
    if (suits_every_runtime || answers.ending != Answers::Ending::finished) return;  // it ran somewhere else, then
    const Surroundings surroundings = own_surroundings();
    evidence.machine.driver_path = here.machine.driver_path;
    evidence.machine.driver_version = here.machine.driver_version;
    evidence.process.variables = surroundings.variables;
    measure_driver(evidence.machine, surroundings);
    evidence.failures.push_back({.function = "a CUDA call", .status = refusal});
}

}  // namespace

void measure_driver(Machine& machine, const Surroundings& surroundings) {
    const LibrarySearch search(surroundings, "");
    machine.host = read_host();
    if (!machine.driver_path.empty()) machine.driver = search.explain(machine.driver_path);
    machine.other_drivers = search.on_path("libcuda.so.1");
    std::ranges::copy(search.off_path("libcuda.so.1"), std::back_inserter(machine.other_drivers));
    std::erase_if(machine.other_drivers, [&](const LibraryFile& file) {
        std::error_code ignored;
        return leads_to_stub(file.path) || (machine.driver && fs::equivalent(file.path, machine.driver->path, ignored));
    });
}

void measure_machine(Evidence& evidence, const Surroundings& surroundings) {
    Machine& machine = evidence.machine;
    const auto is_of_library = [](const FailedCall& call) { return !uses_cuda_codes(call.status.library); };
    const bool library_failed = std::ranges::any_of(evidence.failures, is_of_library);
    const bool may_be_hardware = (evidence.fault && evidence.fault->status.code != status::device_assert) ||
                                 any_returned(evidence, about_hardware);
    const auto lacks_driver = [](const LoadFailure& failure) { return is_driver_library(failure.library); };
    if (any_returned(evidence, about_driver) || (library_failed && !machine.visible) ||
        std::ranges::any_of(machine.load_failures, lacks_driver))
        measure_driver(machine, surroundings);
    if (may_be_hardware || library_failed || any_returned(evidence, about_gpus)) {
        machine.installed = nvml_report().gpus;
        machine.processes = nvml_report().processes;
    }
    // What keeps CUDA from starting has happened before the process began.
    if (may_be_hardware) machine.xids = read_xids(machine.visible ? evidence.process.started_ms : 0);
    if (!library_failed) return;
    const LibrarySearch search(surroundings, "");
    for (const std::string& file : surroundings.files) {
        if (!library_family(file).empty()) machine.libraries.push_back(search.explain(file));
    }
}

std::string stem_of_symbol(std::string_view symbol) {
    static const Pattern prefix(
        R"(^(?:__)?(cuda|cublasLt|cublas|cudnn|cufft|curand|cusolver|cusparse|nccl|nvrtc|nvJitLink|cu)[A-Z])");
    const std::string name = prefix.capture_in(symbol);
    if (name.empty()) return "";
    if (name == "cuda") return "libcudart";
    return name == "cu" ? "libcuda" : "lib" + name;
}

std::optional<LoadFailure> parse_loader_message(std::string_view text) {
    const std::vector<std::string> lines = split(text, '\n');
    for (const std::string& line : std::views::reverse(lines)) {
        if (auto failure = parse_line(line)) return failure;
    }
    return std::nullopt;
}

bool investigate(LoadFailure& failure, const Surroundings& surroundings) {
    if (!failure.needed_by.empty()) failure.needed_by = locate(failure.needed_by, surroundings);
    if (!contains(failure.library, ".so")) {
        // A look-up by dlsym() fails in the same words, and then the file does not need the library.
        const std::vector<std::string> needed = read_linkage(failure.needed_by).needed;
        const auto found = std::ranges::find(needed, failure.library, library_stem);
        if (found == needed.end()) return false;
        failure.library = *found;
    }
    const LibrarySearch search(surroundings, failure.needed_by);
    failure.searched = search.folders_before_system();
    failure.suitable = search.on_path(failure.library);
    if (!failure.symbol.empty() && !failure.found) {
        const auto loaded = std::ranges::find(surroundings.files, failure.library, file_name);
        if (!failure.suitable.empty()) failure.found = failure.suitable.front();
        if (loaded != surroundings.files.end()) failure.found = search.explain(*loaded);
    }
    std::ranges::copy(search.off_path(failure.library), std::back_inserter(failure.suitable));
    // The copy that was installed together with the file is the best.
    std::ranges::stable_partition(failure.suitable, [&](const LibraryFile& file) {
        return fs::path(package_folder(file.path)).parent_path() ==
               fs::path(package_folder(failure.needed_by)).parent_path();
    });
    if (failure.symbol.empty()) {
        if (failure.suitable.empty()) failure.other_versions = search.other_versions(failure.library);
        return true;
    }
    const auto has_symbol = [&](const LibraryFile& file) { return exports_of(file.path).contains(failure.symbol); };
    std::erase_if(failure.suitable, std::not_fn(has_symbol));
    if (failure.found && has_symbol(*failure.found)) failure.found.reset();  // so another copy was loaded first
    return true;
}

FailedCall call_of_loader(const std::string& message) {
    return {.function = std::string(loader_call),
            .status = {.library = Library::driver, .code = -1, .name = "a loader error", .message = message},
            .detail = message};
}

void add_loader_failure(Evidence& evidence) {
    if (!evidence.output) return;
    auto failure = parse_loader_message(evidence.output->final_error);
    if (!failure) add_unusable_driver(evidence);
    auto& known = evidence.machine.load_failures;
    if (!failure || std::ranges::find(known, failure->message, &LoadFailure::message) != known.end()) return;
    Surroundings surroundings = own_surroundings();
    if (evidence.process.variables.empty()) evidence.process.variables = surroundings.variables;
    surroundings.variables = evidence.process.variables;
    surroundings.executable = evidence.process.executable;
    surroundings.files = evidence.process.cuda_libraries;
    if (!failure->needed_by.empty()) surroundings.files.push_back(failure->needed_by);
    if (!investigate(*failure, surroundings)) return;
    if (is_driver_library(failure->library)) measure_driver(evidence.machine, surroundings);
    evidence.failures.push_back(call_of_loader(failure->message));
    known.push_back(std::move(*failure));
}

}  // namespace cudiag
