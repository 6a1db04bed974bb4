// The driver's private way in, for the parts of the simulator that work out what kernels would have written.
// No tool sees these calls, and none waits for the GPU.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>

namespace sim {

struct StreamName {
    int device;
    void* handle;  // a CUstream
};

// What a kernel that waits for something else does while it runs.
struct Waiting {
    std::function<bool()> advance;  // true once the kernel may end
    std::function<void()> end;
};

class Backdoor {
public:
    // Changes whenever work joins the stream.
    virtual std::uint64_t position(StreamName stream) const = 0;

    // Runs `action` once the stream's present work has finished, which may be now.
    virtual void follow(StreamName stream, std::function<void()> action) const = 0;

    // The first argument for a kernel of NCCL's that is about to be launched in the stream. It is 0 in a capture,
    // where the second function must follow the launch.
    virtual std::uint64_t prepare_waiting_kernel(StreamName stream, Waiting waiting) const = 0;
    virtual void make_captured_kernel_wait(StreamName stream, Waiting waiting) const = 0;

    // Lets due work run, as a GPU does while its host looks elsewhere. False if the device's context is dead.
    virtual bool run_due_work(int device) const = 0;

    // The rest are for actions and waiting kernels, which run under the driver's lock.

    // Null unless the GPU knows the range, and it lies in one allocation.
    virtual std::byte* bytes(std::uintptr_t address, std::size_t size) const = 0;

    // Trusted bytes are those that a GPU would hold.
    virtual bool is_trusted(std::uintptr_t address, std::size_t size) const = 0;
    virtual void set_trust(std::uintptr_t address, std::size_t size, bool is_trusted) const = 0;

    // While the result lives, kernels leave trust alone: the caller knows better what they write.
    virtual std::shared_ptr<void> take_over_trust() const = 0;

    // What the stream's next reduction by CUB comes to, as an int.
    virtual void foretell_sum(StreamName stream, int sum) const = 0;

protected:
    ~Backdoor() = default;
};

}  // namespace sim

extern "C" const sim::Backdoor* simBackdoor();
