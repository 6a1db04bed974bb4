#include "launches/copy_hooks.hpp"

#include <utility>

#include "launches/launches.hpp"

namespace cudiag::shim {
namespace {

// They are followed at the driver, under the name that the program called.
thread_local const Function* called_above;

void on_runtime_copy(Call& call) {
    const Function* outer = std::exchange(called_above, &call.function());
    on_untracked_work(call);
    called_above = outer;
}

// Which of the first arguments are addresses: the destination, and the source.
enum Ends : std::uint8_t { hidden = 0, destination = 0b01, both = 0b11 };

void copy(Call& call, Word stream, Ends ends, Blocking blocking) {
    const char* name = (called_above != nullptr ? *called_above : call.function()).name();
    std::array<Word, 2> addresses{call.argument(0), call.argument(1)};
    const std::array<void*, 2> arguments{addresses.data(), &addresses[1]};
    launch(call, {.work = &find_or_define_handle(word_of(name), name),
                  .stream = call.stream(stream),
                  .arguments = arguments.data(),
                  .kind = record::Work::copy,
                  .blocking = blocking,
                  .ends = ends});
}

template <std::size_t Stream, Ends Known>
void on_copy_in(Call& call) {
    copy(call, call.argument(Stream), Known, Blocking::no);
}

// CUDA 13 dropped the argument before the stream.
template <std::size_t Stream>
void on_batch_in(Call& call) {
    copy(call, call.argument(call.has_second_abi(13000) ? Stream - 1 : Stream), hidden, Blocking::no);
}

void on_fill(Call& call) { copy(call, 0, destination, Blocking::no); }

template <Ends Known>
void on_blocking_copy(Call& call) {
    copy(call, 0, Known, Blocking::perhaps);
}

// An empty copy may return at once.
void on_copy_to_host(Call& call) {
    copy(call, 0, both, call.argument<std::uint32_t>(2) != 0 ? Blocking::until_done : Blocking::perhaps);
}

constexpr auto rows = std::to_array<HandlerRow>({
    {on_blocking_copy<both>, "cuMemcpy", "cuMemcpyHtoD"},
    {on_blocking_copy<both>, "cuMemcpyDtoD"},
    {on_copy_to_host, "cuMemcpyDtoH"},
    {on_copy_in<3, both>, "cuMemcpyAsync", "cuMemcpyHtoDAsync"},
    {on_copy_in<3, both>, "cuMemcpyDtoHAsync", "cuMemcpyDtoDAsync"},
    {on_copy_in<4, hidden>, "cuMemcpyHtoAAsync", "cuMemcpyAtoHAsync"},
    {on_copy_in<5, hidden>, "cuMemcpyPeerAsync"},
    {on_copy_in<1, hidden>, "cuMemcpy2DAsync", "cuMemcpy3DAsync"},
    {on_copy_in<1, hidden>, "cuMemcpy3DPeerAsync"},
    {on_batch_in<8>, "cuMemcpyBatchAsync"},
    {on_batch_in<4>, "cuMemcpy3DBatchAsync"},
    {on_copy_in<3, destination>, "cuMemsetD8Async", "cuMemsetD16Async"},
    {on_copy_in<3, destination>, "cuMemsetD32Async"},
    {on_copy_in<5, destination>, "cuMemsetD2D8Async", "cuMemsetD2D16Async"},
    {on_copy_in<5, destination>, "cuMemsetD2D32Async"},
});

}  // namespace

Handler copy_handler_for(const Function& function) {
    const std::string_view family = function.family();
    if (!is_copy(family)) return nullptr;
    if (function.library == Library::runtime) return on_runtime_copy;
    if (const Handler handler = find_handler(rows, function)) return handler;
    if (family.ends_with("Async")) return on_untracked_work;
    return family.starts_with("cuMemset") ? on_fill : on_blocking_copy<hidden>;
}

}  // namespace cudiag::shim
