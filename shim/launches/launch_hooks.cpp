#include "launches/launch_hooks.hpp"

#include <cuda.h>
#include <driver_types.h>

#include <utility>

#include "arguments/pointers.hpp"
#include "driver/kernels.hpp"
#include "record/writer.hpp"
#include "streams/events.hpp"

namespace cudiag::shim {
namespace {

std::array<std::uint32_t, 3> three_arguments(const Call& call, std::size_t first) {
    return {call.argument<std::uint32_t>(first), call.argument<std::uint32_t>(first + 1),
            call.argument<std::uint32_t>(first + 2)};
}

std::array<std::uint32_t, 3> dim3_argument(const Call& call, std::size_t first) {
    return {call.argument<std::uint32_t>(first), static_cast<std::uint32_t>(call.argument(first) >> 32),
            call.argument<std::uint32_t>(first + 1)};
}

void launch_in_library(Call& call, Word stream) {
    const Call* outer = std::exchange(library_call, &call);
    launch(call, {.work = kernel_named(call.function().name()), .stream = call.stream(stream)});
    library_call = outer;
}

}  // namespace

void on_driver_launch(Call& call) {
    launch(call, {.kernel = call.argument(0),
                  .stream = call.stream(call.argument(8)),
                  .shape = {three_arguments(call, 1), three_arguments(call, 4), call.argument<std::uint32_t>(7)},
                  .arguments = call.argument<void**>(9)});
}

void on_runtime_launch(Call& call) {
    launch(call, {.kernel = call.argument(0),
                  .stream = call.stream(call.argument(7)),
                  .shape = {dim3_argument(call, 1), dim3_argument(call, 3), call.argument<std::uint32_t>(6)},
                  .arguments = call.argument<void**>(5)});
}

void on_configured_launch(Call& call) {
    static_assert(offsetof(CUlaunchConfig, sharedMemBytes) == offsetof(cudaLaunchConfig_t, dynamicSmemBytes) &&
                  offsetof(CUlaunchConfig, hStream) == offsetof(cudaLaunchConfig_t, stream) &&
                  offsetof(CUlaunchConfig, numAttrs) == offsetof(cudaLaunchConfig_t, numAttrs) &&
                  sizeof(CUlaunchAttribute) == sizeof(cudaLaunchAttribute));
    const auto* config = call.argument<const CUlaunchConfig*>(0);
    if (config == nullptr) {
        call.forward();
        return;
    }
    for (const CUlaunchAttribute& given : std::span(config->attrs, config->attrs != nullptr ? config->numAttrs : 0)) {
        if (given.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT)
            distrust_event(word_of(given.value.programmaticEvent.event));
        if (given.id == CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT)
            distrust_event(word_of(given.value.launchCompletionEvent.event));
    }
    launch(call, {.kernel = call.argument(1),
                  .stream = call.stream(word_of(config->hStream)),
                  .shape = {{config->gridDimX, config->gridDimY, config->gridDimZ},
                            {config->blockDimX, config->blockDimY, config->blockDimZ},
                            config->sharedMemBytes},
                  .arguments = call.argument<void**>(2)});
}

void on_graph_launch(Call& call) {
    launch(
        call,
        {.work = find_handle(call.argument(0)), .stream = call.stream(call.argument(1)), .kind = record::Work::graph});
}

void on_library_compute(Call& call) {
    if (HandleInfo* handle = find_handle(call.argument(0))) {
        launch_in_library(call, load(handle->stream));
    } else {
        call.forward();
    }
}

void on_lt_matmul(Call& call) { launch_in_library(call, call.argument(15)); }

void on_create_library_handle(Call& call) {
    if (!call.forward()) return;
    define_handle(*call.argument<Word*>(0));
    note_work_succeeded();
}

void on_set_library_stream(Call& call) {
    HandleInfo* handle = call.forward() ? find_handle(call.argument(0)) : nullptr;
    if (handle != nullptr) store(handle->stream, call.argument(1));
}

}  // namespace cudiag::shim
