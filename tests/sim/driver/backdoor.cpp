#include "driver/backdoor_models.hpp"

#include <atomic>
#include <utility>

#include "backdoor.hpp"
#include "driver/memory.hpp"
#include "driver/streams.hpp"

namespace sim {
namespace {

using Action = std::function<void()>;

struct WaitingKernel {
    StreamPointer stream;
    Operation rest;
};

struct Sum {
    std::uint64_t told_at;
    int value;
};

auto& unstarted_kernels = *new std::map<std::uint64_t, WaitingKernel>;
auto& sums = *new std::map<StreamPointer, Sum>;
std::atomic<int> trust_takers;

StreamPointer find_stream(StreamName name) {
    auto* const handle = static_cast<CUstream>(name.handle);
    return handle == nullptr || handle == CU_STREAM_LEGACY ? context_of(name.device).legacy : stream_of(handle);
}

// The program's own next call reports whatever is wrong.
template <typename Body>
bool quietly(Body body) {
    const std::lock_guard guard(machine().lock);
    try {
        require_initialised();
        body();
        return true;
    } catch (const Error&) {
        return false;
    }
}

// Actions ride on the operation before them, so that they take no room in the queue.
struct Followed {
    std::function<Fault()> run;
    std::vector<Action> actions;

    Fault operator()() const {
        Fault fault = run ? run() : Fault{};
        if (fault.status != CUDA_SUCCESS) return fault;
        for (const Action& action : actions) action();
        return fault;
    }
};

void add_action(Operation& operation, Action action) {
    if (operation.run.target<Followed>() == nullptr) operation.run = Followed{std::move(operation.run)};
    operation.run.target<Followed>()->actions.push_back(std::move(action));
}

// Null unless the stream's capture ends in one node that does something.
Node* last_node(const Stream& stream) {
    const std::vector<Node*>& tail = stream.capture_tail;
    return tail.size() == 1 && tail.front()->work.operation.run ? tail.front() : nullptr;
}

// A graph gains no nodes. An action that has none to ride on is kept, and put before the next one's effects.
void follow_capture(const StreamPointer& stream, Action action) {
    struct Kept {
        std::uint64_t since;
        std::vector<Action> actions;
    };
    static auto& kept = *new std::map<std::pair<cuuint64_t, StreamPointer>, Kept>;
    std::erase_if(kept, [](const auto& entry) {
        const auto& [id, owner] = entry.first;
        return owner->capture == nullptr || owner->capture->id != id;
    });
    const std::pair key(stream->capture->id, stream);
    Node* const last = last_node(*stream);
    if (last == nullptr) {
        kept.try_emplace(key, Kept{new_id()}).first->second.actions.push_back(std::move(action));
        return;
    }
    if (auto entry = kept.extract(key)) {
        Node* first = last;
        while (first->dependencies.size() == 1 && first->dependencies.front()->id > entry.mapped().since &&
               first->dependencies.front()->work.operation.run)
            first = first->dependencies.front();
        first->work.operation.run = [before = Followed{{}, entry.mapped().actions}, run = first->work.operation.run] {
            before();
            return run();
        };
    }
    add_action(last->work.operation, std::move(action));
}

void follow_stream(const StreamPointer& stream, Action action) {
    if (stream->context->fault.status != CUDA_SUCCESS) return;
    const auto is_here = [&](const auto& entry) { return entry.second.stream == stream; };
    if (stream->capture != nullptr) {
        follow_capture(stream, std::move(action));
    } else if (stream->queue.empty()) {
        action();
    } else if (std::ranges::any_of(unstarted_kernels, is_here)) {  // it would run when such a kernel starts to wait
        submit(stream, {.run = Followed{{}, {std::move(action)}}});
    } else {
        add_action(stream->queue.back(), std::move(action));
    }
}

class Door final : public Backdoor {
public:
    std::uint64_t position(StreamName name) const override {
        std::uint64_t count = 0;
        quietly([&] {
            const StreamPointer stream = find_stream(name);
            count = stream->enqueued + (stream->capture_tail.empty() ? 0 : stream->capture_tail.back()->id);
        });
        return count;
    }

    void follow(StreamName name, Action action) const override {
        quietly([&] { follow_stream(find_stream(name), std::move(action)); });
    }

    std::uint64_t prepare_waiting_kernel(StreamName name, Waiting waiting) const override {
        std::uint64_t number = 0;
        quietly([&] {
            const StreamPointer stream = find_stream(name);
            if (stream->capture != nullptr) return;
            Operation rest{.run = Followed{{}, {std::move(waiting.end)}}, .may_finish = std::move(waiting.advance)};
            unstarted_kernels[number = new_id()] = {stream, std::move(rest)};
        });
        return number;
    }

    void make_captured_kernel_wait(StreamName name, Waiting waiting) const override {
        quietly([&] {
            Node* const kernel = last_node(*find_stream(name));
            if (kernel == nullptr) return;
            kernel->work.operation.may_finish = std::move(waiting.advance);
            add_action(kernel->work.operation, std::move(waiting.end));
        });
    }

    bool run_due_work(int device) const override {
        const auto mode = std::exchange(capture_mode, CU_STREAM_CAPTURE_MODE_RELAXED);
        const bool is_alive = quietly([&] { query(Point{context_of(device).legacy}); });
        capture_mode = mode;
        return is_alive;
    }

    std::byte* bytes(std::uintptr_t address, std::size_t size) const override {
        return is_known_to_gpu(address, size) ? static_cast<std::byte*>(host_view(address, size)) : nullptr;
    }

    bool is_trusted(std::uintptr_t address, std::size_t size) const override {
        return !is_device_address(address) || all_trusted_bytes(address, size) != nullptr;
    }

    void set_trust(std::uintptr_t address, std::size_t size, bool is_trusted) const override {
        if (size != 0 && is_device_address(address)) sim::set_trust(address, address + size, is_trusted);
    }

    std::shared_ptr<void> take_over_trust() const override {
        ++trust_takers;
        return {nullptr, [](void*) { --trust_takers; }};
    }

    void foretell_sum(StreamName name, int sum) const override {
        const StreamPointer stream = find_stream(name);
        sums[stream] = {stream->finished, sum};
    }
};

std::size_t trusted_length(CUdeviceptr address, std::size_t most) {
    std::size_t least = 0;
    while (least < most) {
        const std::size_t middle = most - (most - least) / 2;
        if (trusted_bytes(address, middle) != nullptr) {
            least = middle;
        } else {
            most = middle - 1;
        }
    }
    return least;
}

}  // namespace

const std::byte* all_trusted_bytes(CUdeviceptr address, std::size_t size) {
    if (!is_known_to_gpu(address, size)) return nullptr;
    if (const std::byte* bytes = trusted_bytes(address, size)) return bytes;
    for (std::size_t done = 0; done < size;) {
        const std::size_t length = trusted_length(address + done, size - done);
        if (length == 0) return nullptr;
        done += length;
    }
    set_trust(address, address + size, true);
    return trusted_bytes(address, size);
}

bool is_trust_taken_over() { return trust_takers > 0; }

Fault foretold_sum(const KernelCall& call) {
    const auto told =
        std::ranges::find_if(sums, [](const auto& entry) { return entry.first->finished > entry.second.told_at; });
    if (told == sums.end()) return {};
    const int value = sums.extract(told).mapped().value;
    if (is_known_to_gpu(call.pointer(1), sizeof value))
        std::memcpy(host_view(call.pointer(1), sizeof value), &value, sizeof value);
    return {};
}

// The kernel has not finished after all: the rest of it takes its place at the head of the queue.
Fault start_waiting(const KernelCall& call) {
    auto entry = unstarted_kernels.extract(call.pointer(0));
    if (entry.empty()) return {};
    auto& [stream, rest] = entry.mapped();
    stream->queue.push_front(std::move(rest));
    --stream->finished;
    machine().busy_streams.insert(stream);
    return {};
}

}  // namespace sim

extern "C" const sim::Backdoor* simBackdoor() {
    static constexpr sim::Door door;
    return &door;
}
