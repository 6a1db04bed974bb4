#include "sources/dump/evidence.hpp"

#include <ranges>

#include "names/exceptions.hpp"
#include "names/statuses.hpp"
#include "names/symbols.hpp"
#include "sources/dump/dump_file.hpp"
#include "sources/dump/tables.hpp"
#include "support/text/pattern.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

using dump::LiveWarp;
using dump::Thread;

constexpr std::size_t most_kernels = 8;

bool has_exception(const Thread& thread) { return thread.exception != 0; }

// A failed assertion stops inside the driver's own code.
bool is_drivers(const Instruction& instruction) {
    return instruction.function.empty() || instruction.function.starts_with("__assert") ||
           instruction.function.starts_with("__cuda_syscall");
}

// A dump may come from anyone, so only source files are quoted, and none that has changed its size since.
bool may_quote(const fs::path& path, std::uint64_t compiled_size) {
    static const Pattern source(R"(\.(?:cuh?|[ch](?:c|h|pp|xx)?|in[cl]|ptx|py|jl|[fF]90|cuf)$)");
    std::error_code error;
    return source.is_in(path.native()) && (compiled_size == 0 || compiled_size == fs::file_size(path, error));
}

class DumpReader {
public:
    DumpReader(const BinaryFile& file, fs::path working_folder) : tables_(file), folder_(std::move(working_folder)) {}

    Dump read() {
        tables_.for_each_warp([&](const LiveWarp& warp) {
            const bool has_faulted = std::ranges::any_of(warp.threads, has_exception);
            auto& launches = has_faulted ? faulted_ : running_;
            const std::pair key(warp.device, warp.block.grid);
            if (launches.size() == most_kernels && !launches.contains(key)) return;
            Seen& seen = launches[key];
            const bool says_more = warp.warp.has_error_address != 0 && seen.warp.warp.has_error_address == 0;
            if (seen.warps++ == 0 || says_more) seen.warp = warp;
        });
        if (!faulted_.empty()) return {.exception = exception_of_thread()};
        if (const auto found = tables_.faulted_multiprocessor())
            return {.exception = exception_of(found->first, found->second)};
        Dump dump;
        for (const Seen& seen : running_ | std::views::values) dump.running.push_back(kernel_of(seen.warp, 0));
        return dump;
    }

private:
    struct Seen {
        LiveWarp warp{};
        std::uint64_t warps = 0;
    };

    GpuException exception_of_thread() {
        const auto& [warp, warps] = faulted_.begin()->second;
        const auto thread = std::ranges::find_if(warp.threads, has_exception);
        GpuException exception{thread->exception,
                               kernel_of(warp, static_cast<std::uint32_t>(thread - warp.threads.begin())),
                               warp.warp.has_error_address != 0,
                               static_cast<std::uint64_t>(std::ranges::count_if(warp.threads, has_exception)), warps};
        for (const Seen& other : faulted_ | std::views::values | std::views::drop(1)) {
            const std::string name = launch_of(other.warp).kernel.name;
            if (!name.empty() && std::ranges::count(exception.other_kernels, name) == 0)
                exception.other_kernels.push_back(name);
        }
        return exception;
    }

    GpuException exception_of(std::uint32_t device, const dump::Multiprocessor& faulted) {
        GpuException exception{.number = faulted.exception, .is_precise = faulted.has_error_address != 0};
        name_device(exception.in, device);
        if (!exception.is_precise) return exception;
        const Instruction instruction = tables_.instruction(device, faulted.error_address);
        exception.in.kernel = kernel_from_symbol(instruction.kernel);
        if (!is_drivers(instruction)) exception.in.code = code_of({instruction});
        return exception;
    }

    void name_device(DumpedKernel& kernel, std::uint32_t index) const {
        constexpr std::uint32_t highest = INT8_MAX;
        const dump::Device device = tables_.device(index);
        kernel.device = device.ordinal <= highest ? static_cast<int>(device.ordinal) : -1;
        kernel.gpu = tables_.name_of(device);
    }

    DumpedKernel launch_of(const LiveWarp& warp) {
        const std::optional<dump::Grid> grid = tables_.grid(warp.device, warp.block.grid);
        if (!grid) return {};
        return {kernel_from_symbol(tables_.instruction(warp.device, grid->entry).function),
                {grid->blocks, grid->threads}};
    }

    DumpedKernel kernel_of(const LiveWarp& warp, std::uint32_t thread) {
        DumpedKernel kernel = launch_of(warp);
        name_device(kernel, warp.device);
        const std::vector<Instruction> stack = stack_of(warp, thread);
        if (kernel.kernel.mangled.empty() && !stack.empty()) kernel.kernel = kernel_from_symbol(stack.back().kernel);
        kernel.code = code_of(stack);
        kernel.code.block.assign(warp.block.index.begin(), warp.block.index.end());
        kernel.code.thread.assign(warp.threads[thread].index.begin(), warp.threads[thread].index.end());
        return kernel;
    }

    // The instruction, and the calls that led to it.
    std::vector<Instruction> stack_of(const LiveWarp& warp, std::uint32_t thread) {
        const Instruction stopped_at = tables_.instruction(warp.device, warp.threads[thread].address);
        std::vector<Instruction> stack{
            warp.warp.has_error_address != 0 ? tables_.instruction(warp.device, warp.warp.error_address) : stopped_at};
        // A thread runs on after its fault, and its calls are those of the place where it stopped.
        const bool has_same_calls = stack.front().function == stopped_at.function || is_drivers(stack.front());
        for (const dump::Call& call : has_same_calls ? tables_.calls(warp, thread) : std::vector<dump::Call>()) {
            constexpr std::uint64_t instruction_size = 16;
            if (!stack.back().kernel.empty() && stack.back().kernel == stack.back().function) break;
            stack.push_back(tables_.instruction(warp.device, call.return_address - 1));
            stack.back().offset -= stack.back().offset % instruction_size;
        }
        std::erase_if(stack, is_drivers);
        return stack;
    }

    DeviceCode code_of(const std::vector<Instruction>& stack) const {
        std::vector<Frame> frames;
        for (const Instruction& instruction : stack) {
            const std::string function = kernel_from_symbol(instruction.function).name;
            for (const SourceLine& line : instruction.lines) {
                const bool is_inlined = &line != &instruction.lines.back();
                frames.push_back(
                    frame_of(line, is_inlined ? kernel_from_symbol(line.inlined_function).name : function));
            }
            if (instruction.lines.empty()) frames.push_back({.function = function});
        }
        if (frames.empty()) return {};
        return {frames.front(), {frames.begin() + 1, frames.end()}, stack.front().offset};
    }

    Frame frame_of(const SourceLine& line, const std::string& function) const {
        const fs::path path = (folder_ / line.file).lexically_normal();
        const std::string relative = path.lexically_relative(folder_);
        return {.function = function,
                .file = relative.empty() || relative.starts_with("..") ? path.string() : relative,
                .line = line.line,
                .source = may_quote(path, line.file_size) ? line_of_file(path, line.line) : ""};
    }

    dump::Tables tables_;
    fs::path folder_;
    std::map<std::pair<std::uint32_t, std::uint64_t>, Seen> faulted_, running_;  // by device and grid
};

}  // namespace

Dump read_dump(const fs::path& path, const fs::path& working_folder) {
    try {
        BinaryFile file = open_dump(path);
        // Tables may overlap, so a small file could ask for reads without end.
        file.watch([left = 2'000'000](std::uint64_t) mutable {
            if (left == 0) throw UserError("its tables take more than 2,000,000 reads");
            --left;
        });
        Dump dump = DumpReader(file, working_folder).read();
        dump.path = path;
        return dump;
    } catch (const UserError& error) {
        throw UserError("cannot read the GPU core dump " + path.string() + ": " + error.what());
    }
}

bool has_suspect_for(const Fault& fault, const GpuException& exception) {
    const auto is_it = [&](const Kernel& kernel) { return kernel.mangled == exception.in.kernel.mangled; };
    return exception.in.kernel.mangled.empty() || std::ranges::any_of(fault.suspects, [&](const Launch& launch) {
               if (!launch.graph) return launch.kernel.mangled.empty() || is_it(launch.kernel);
               return !launch.graph->is_complete ||
                      std::ranges::any_of(launch.graph->kernels, is_it, &GraphKernel::kernel);
           });
}

void add_dump(Dump dump, Evidence& evidence) {
    constexpr int launch_failure = 719;
    if (const std::optional<GpuException>& exception = dump.exception) {
        if (!evidence.fault) evidence.fault.emplace();
        Fault& fault = *evidence.fault;
        if (fault.consequences.empty())
            fault.status = status_of(Library::runtime, status_of_exception(exception->number).value_or(launch_failure));
        const DumpedKernel& in = exception->in;
        if (!has_suspect_for(fault, *exception))
            fault.suspects.push_back({.kernel = in.kernel, .shape = in.shape, .device = in.device});
    }
    evidence.dump = std::move(dump);
}

}  // namespace cudiag
