// Watches PyTorch's operations through its profiler's callbacks, which return before any kernel is launched.
// An operation that puts work in a stream itself, and not only through others, is repeated on the CPU.
#include <ATen/cuda/CUDAGeneratorImpl.h>
#include <c10/cuda/CUDAStream.h>

#include "numbers/on_cpu.hpp"
#include "numbers/repetition.hpp"

namespace sim::numbers {
namespace {

// Work may still run after PyTorch's own globals are gone.
std::atomic<bool> is_exiting;

// An operation that has begun on this thread.
struct Frame : at::ObserverContext {
    Frame* parent = nullptr;
    std::optional<StreamName> stream;  // none for an allocation
    Values arguments;
    std::uint64_t position = 0;
    int exceptions = std::uncaught_exceptions();
    bool has_own_work = false;
    std::shared_ptr<std::shared_ptr<void>> trust_taken;
    std::shared_ptr<std::int64_t> item;  // what its call of item() is to give

    void note_own_work() { has_own_work = has_own_work || driver->position(*stream) != position; }
    void skip_work_so_far() { position = driver->position(*stream); }
};

thread_local Frame* innermost;

StreamName stream_of(const at::Tensor& tensor) {
    const c10::DeviceIndex device = tensor.device().index();
    return {device, c10::cuda::getCurrentCUDAStream(device).stream()};
}

void later(StreamName stream, std::function<void()> action) {
    driver->follow(stream, [action = std::move(action)] {
        if (is_exiting) return;
        const Unobserved unobserved;
        const OneThread one_thread;
        try {
            action();
        } catch (const std::exception& error) {
            std::fprintf(stderr, "simulator: could not repeat an operation on the CPU: %s\n", error.what());
        }
    });
}

// A call from Python's torch.ops passes a whole stack.
Values last_of(const Values& values, std::size_t count) {
    return {values.end() - static_cast<std::ptrdiff_t>(std::min(count, values.size())), values.end()};
}

std::optional<c10::OperatorHandle> operation_of(const at::RecordFunction& call) {
    const auto name = call.operator_name();
    return name ? c10::Dispatcher::singleton().findSchema(*name) : std::nullopt;
}

// The same seed and the same work before give the same numbers, though not a GPU's.
std::uint64_t seed_for(const Frame& frame) {
    const auto given = std::ranges::find_if(frame.arguments, &c10::IValue::isGenerator);
    const at::Generator generator =
        given != frame.arguments.end()
            ? given->toGenerator()
            : at::cuda::detail::getDefaultCUDAGenerator(static_cast<c10::DeviceIndex>(frame.stream->device));
    if (!generator.device().is_cuda()) return 0;
    const auto& state = *generator.get<at::CUDAGeneratorImpl>()->state_;
    static std::atomic<std::uint64_t> captured;  // a capture leaves the offset where it is
    const std::uint64_t offset = state.philox_offset_per_thread_ + (state.capturing_ ? ++captured << 20 : 0);
    return c10::twang_mix64(c10::twang_mix64(state.seed_) + offset);
}

std::int64_t count_nonzero(const at::Tensor& snapshot) {
    return snapshot.numel() <= limits::inputs ? contents_of(snapshot).count_nonzero().item<std::int64_t>() : 0;
}

// These read a number from the GPU midway, such as their result's length, so it is worked out before they start.
void foretell(const at::RecordFunction& call, Frame& frame) {
    const std::string_view name = call.name();
    const bool is_sorting_unique = name == "aten::_unique" || name == "aten::_unique2";
    const bool reads_item = is_sorting_unique || name == "aten::unique_consecutive" || name == "aten::equal";
    if (!reads_item && name != "aten::nonzero") return;
    const Unobserved unobserved;
    const Values arguments = with_tensors_changed(frame.arguments, snapshot_of);
    const at::Tensor input = arguments.front().toTensor();
    if (!reads_item) {
        later(*frame.stream, [input, stream = *frame.stream] {
            driver->foretell_sum(stream, static_cast<int>(count_nonzero(input)));
        });
        return;
    }
    frame.item = std::make_shared<std::int64_t>();
    later(*frame.stream, [=, item = frame.item, operation = *operation_of(call)] {
        if (is_sorting_unique && input.scalar_type() == at::kBool) {
            *item = count_nonzero(input);
        } else if (input.numel() <= limits::inputs) {
            const c10::IValue result =
                Repetition(operation, arguments, {}, 0).attempt().value_or(Values{false}).front();
            *item = result.isBool() ? result.toBool() : result.toTensor().size(0);
        }
    });
}

void supply_item(const Frame& reader) {
    for (const Frame* frame = reader.parent; frame != nullptr; frame = frame->parent) {
        if (frame->item == nullptr) continue;
        later(*reader.stream, [place = snapshot_of(reader.arguments.front().toTensor()), item = frame->item] {
            contents_of(place).fill_(*item);
        });
        return;
    }
}

// None if it is not an operation on plain tensors of a GPU. A copy runs where its source is.
std::optional<StreamName> stream_for(std::string_view name, c10::ArrayRef<const c10::IValue> arguments) {
    const at::Tensor* first = nullptr;
    bool is_all_plain = true;
    for (const c10::IValue& argument : arguments) {
        for_each_tensor(argument, [&](const at::Tensor& tensor) {
            is_all_plain = is_all_plain && is_plain(tensor);
            if (tensor.is_cuda() && (first == nullptr || name == "aten::copy_")) first = &tensor;
        });
    }
    return first != nullptr && is_all_plain ? std::optional(stream_of(*first)) : std::nullopt;
}

std::unique_ptr<at::ObserverContext> begin(const at::RecordFunction& call) {
    const std::string_view name = call.name();
    if (!name.starts_with("aten::")) return nullptr;
    const auto stream = stream_for(name, call.inputs());
    if (!stream && name != "aten::empty" && name != "aten::empty_strided") return nullptr;
    auto frame = std::make_unique<Frame>();
    frame->parent = innermost;
    frame->stream = stream;
    if (innermost != nullptr) innermost->note_own_work();
    if (!stream) return frame;

    frame->arguments.assign(call.inputs().begin(), call.inputs().end());
    if (innermost == nullptr) {
        frame->trust_taken = std::make_shared<std::shared_ptr<void>>();
        driver->follow(*stream, [taken = frame->trust_taken] { *taken = driver->take_over_trust(); });
    }
    foretell(call, *frame);
    if (name == "aten::_local_scalar_dense") supply_item(*frame);
    frame->skip_work_so_far();
    innermost = frame.get();
    return frame;
}

void distrust_allocation(const at::RecordFunction& call) {
    if (call.outputs().empty() || !call.outputs().back().isTensor()) return;
    const at::Tensor& tensor = call.outputs().back().toTensor();
    if (!tensor.is_cuda() || !is_plain(tensor) || tensor.numel() == 0) return;
    driver->follow(stream_of(tensor), [address = address_of(tensor), size = extent_of(tensor)] {
        driver->set_trust(address, size, false);
    });
}

// The driver has done those itself.
bool is_copy_with_host(const at::RecordFunction& call, const Frame& frame) {
    const auto is_on_host = [](const c10::IValue& value) { return value.isTensor() && value.toTensor().is_cpu(); };
    return call.name() == std::string_view("aten::copy_") && std::ranges::any_of(frame.arguments, is_on_host);
}

void repeat(const at::RecordFunction& call, const Frame& frame) {
    const auto operation = operation_of(call);
    if (!operation || is_copy_with_host(call, frame)) return;
    const c10::FunctionSchema& schema = operation->schema();
    Values results = last_of(call.outputs(), schema.returns().size());
    bool writes = schema.is_mutable();
    for (std::size_t index = 0; index < results.size(); ++index) {
        bool is_new = schema.returns()[index].alias_info() == nullptr;
        for_each_tensor(results[index], [&](const at::Tensor& tensor) { is_new = is_new && is_plain(tensor); });
        if (!is_new) results[index] = {};
        for_each_tensor(results[index], [&](const at::Tensor& tensor) { writes = writes || tensor.is_cuda(); });
    }
    if (!writes) return;
    // The CPU may have the operation that this one is a part of.
    if (!can_repeat(*operation) && frame.parent != nullptr) frame.parent->has_own_work = true;

    const Unobserved unobserved;
    const auto repetition = std::make_shared<Repetition>(
        *operation, with_tensors_changed(last_of(frame.arguments, schema.arguments().size()), snapshot_of),
        with_tensors_changed(results, snapshot_of),
        operation->hasTag(at::Tag::nondeterministic_seeded) ? seed_for(frame) : 0);
    later(*frame.stream, [repetition] { repetition->run(); });
}

void end(const at::RecordFunction& call, at::ObserverContext* context) {
    if (context == nullptr) return;
    Frame& frame = *static_cast<Frame*>(context);
    innermost = frame.parent;
    if (frame.stream) {
        frame.note_own_work();
        if (frame.has_own_work && frame.exceptions == std::uncaught_exceptions()) repeat(call, frame);
        if (frame.trust_taken) driver->follow(*frame.stream, [taken = frame.trust_taken] { *taken = nullptr; });
    } else {
        distrust_allocation(call);
    }
    if (innermost != nullptr) innermost->skip_work_so_far();
}

}  // namespace
}  // namespace sim::numbers

extern "C" [[gnu::visibility("default")]] void simStartNumbers(const sim::Backdoor* backdoor) {
    using namespace sim::numbers;
    driver = backdoor;
    std::atexit([] { is_exiting = true; });
    at::addGlobalCallback(at::RecordFunctionCallback(begin, end)
                              .needsInputs(true)
                              .needsOutputs(true)
                              .scopes({at::RecordScope::FUNCTION}));
}
