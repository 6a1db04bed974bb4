#include "nccl/communicator.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <system_error>
#include <utility>

namespace sim::nccl {
namespace {

using namespace std::chrono_literals;

constexpr off_t segment_size = 9637888;  // as in NCCL's reports of a full /dev/shm

// NCCL tries direct access between GPUs, then shared memory, then sockets.
bool is_disabled(const char* variable) {
    const char* value = std::getenv(variable);
    return value != nullptr && std::string(value) == "1";
}
bool uses_shared_memory() { return is_disabled("NCCL_P2P_DISABLE") && !is_disabled("NCCL_SHM_DISABLE"); }
bool uses_sockets() { return is_disabled("NCCL_P2P_DISABLE") && is_disabled("NCCL_SHM_DISABLE"); }

// Each rank locks the byte with its number for as long as it lives.
struct flock byte_of(int rank) { return {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = rank, .l_len = 1}; }

template <typename Condition>
void wait_until(Condition condition) {
    while (!condition()) std::this_thread::sleep_for(1ms);
}

// The proxy thread's own use of CUDA. No kernel depends on it, and after start() it waits for nothing.
class ProxyBuffer {
public:
    bool start(CUcontext context) {
        CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
        return DRIVER(cuCtxSetCurrent)(context) == CUDA_SUCCESS &&
               DRIVER(cuThreadExchangeStreamCaptureMode)(&mode) == CUDA_SUCCESS &&
               DRIVER(cuStreamCreate)(&stream_, CU_STREAM_NON_BLOCKING) == CUDA_SUCCESS &&
               DRIVER(cuMemHostAlloc)(&on_host_, bytes, 0) == CUDA_SUCCESS &&
               DRIVER(cuMemAlloc)(&on_device_, bytes) == CUDA_SUCCESS &&
               DRIVER(cuMemsetD8Async)(on_device_, 0, bytes, stream_) == CUDA_SUCCESS &&
               DRIVER(cuStreamSynchronize)(stream_) == CUDA_SUCCESS;
    }

    // Copies once if kernels have been launched since the last copy, or else polls that.
    void serve(std::uint64_t launched) {
        if (status_ == CUDA_ERROR_NOT_READY) {
            status_ = DRIVER(cuStreamQuery)(stream_);
        } else if (status_ == CUDA_SUCCESS && std::exchange(served_, launched) != launched) {
            status_ = DRIVER(cuMemcpyHtoDAsync)(on_device_, on_host_, bytes, stream_);
            if (status_ == CUDA_SUCCESS) status_ = CUDA_ERROR_NOT_READY;
        }
    }

private:
    static constexpr std::size_t bytes = 4096;

    // Never freed, since freeing would wait for other communicators' kernels.
    void* on_host_ = nullptr;
    CUdeviceptr on_device_ = 0;
    CUstream stream_ = nullptr;
    CUresult status_ = CUDA_SUCCESS;
    std::uint64_t served_ = 0;
};

}  // namespace

struct Communicator::Member {
    std::atomic<bool> has_joined;
    std::size_t node;
    int bus;
    std::atomic<std::uint64_t> splits;
    std::array<std::pair<int, int>, 64> colours_and_keys;
};

Communicator::Communicator(std::string meeting_place, int size, int rank)
    : meeting_place_(std::move(meeting_place)), size_(size), rank_(rank) {}

Communicator::~Communicator() {
    if (queue_ != nullptr) queue_->abort();
    is_closing_ = true;
    if (proxy_.joinable()) proxy_.join();
    close(meeting_);
    close(segment_);
}

Communicator::Member& Communicator::member(int rank) const { return members_[rank]; }

Result Communicator::join() {
    DRIVER(cuCtxGetCurrent)(&context_);
    if (context_ == nullptr && DRIVER(cuInit)(0) == CUDA_SUCCESS &&
        DRIVER(cuDevicePrimaryCtxRetain)(&context_, 0) == CUDA_SUCCESS)
        DRIVER(cuCtxSetCurrent)(context_);
    Kernels kernels;
    if (DRIVER(cuCtxGetDevice)(&device_) != CUDA_SUCCESS || !kernels.load()) return cuda_failure();
    if (const Result result = meet(std::move(kernels)); result != success) return result;
    if (const Result result = connect(); result != success) return result;
    std::promise<bool> has_started;
    std::future<bool> outcome = has_started.get_future();
    proxy_ = std::thread(&Communicator::run_proxy, this, std::move(has_started));
    return outcome.get() ? success : cuda_failure();
}

Result Communicator::meet(Kernels kernels) {
    const std::size_t bytes = sizeof(Member) * most_ranks + Exchange::shared_bytes(size_);
    meeting_ = open(meeting_place_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    const struct flock own = byte_of(rank_);
    void* pages = MAP_FAILED;
    if (ftruncate(meeting_, static_cast<off_t>(bytes)) == 0 && fcntl(meeting_, F_OFD_SETLK, &own) == 0)
        pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, meeting_, 0);
    if (pages == MAP_FAILED) return warn(system_error, "cannot meet the other ranks in " + meeting_place_);
    madvise(pages, bytes, MADV_RANDOM);  // reading ahead in a sparse file only costs
    members_ = static_cast<Member*>(pages);
    const std::shared_ptr<std::byte> rest(reinterpret_cast<std::byte*>(members_ + most_ranks),
                                          [=](std::byte*) { munmap(pages, bytes); });
    queue_ = std::make_shared<Queue>(rest, size_, rank_, std::move(kernels));

    Member& self = member(rank_);
    const char* node = std::getenv("NCCL_HOSTID");
    self.node = std::hash<std::string>()(node != nullptr ? node : "");
    DRIVER(cuDeviceGetAttribute)(&self.bus, CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, device_);
    self.has_joined = true;
    wait_until(
        [&] { return std::all_of(members_, members_ + size_, [](Member& one) { return one.has_joined.load(); }); });
    unlink(meeting_place_.c_str());

    for (int peer = 0; peer < size_; ++peer) {
        if (peer == rank_ || member(peer).node != self.node || member(peer).bus != self.bus) continue;
        return warn(invalid_usage, "Duplicate GPU detected : rank " + std::to_string(rank_) + " and rank " +
                                       std::to_string(peer) + " both on CUDA device " + std::to_string(self.bus) +
                                       "000");
    }
    return success;
}

Result Communicator::connect() {
    if (!uses_shared_memory() || size_ == 1) return success;
    std::string name = "/dev/shm/nccl-XXXXXX";
    segment_ = mkostemp(name.data(), O_CLOEXEC);
    const int error = segment_ < 0 ? errno : posix_fallocate(segment_, 0, segment_size);
    unlink(name.c_str());
    if (error == 0) return success;
    return warn(system_error, "Error while creating shared memory segment " + name + " (size " +
                                  std::to_string(segment_size) + "), error: " + std::generic_category().message(error) +
                                  " (" + std::to_string(error) + ")");
}

// The peers depend on this rank's kernels, so those must run even while its host looks elsewhere.
void Communicator::run_proxy(std::promise<bool> has_started) {
    ProxyBuffer buffer;
    has_started.set_value(buffer.start(context_));
    for (; !is_closing_; std::this_thread::sleep_for(2ms)) {
        if (!queue_->is_busy() && !queue_->is_in_graph()) continue;
        buffer.serve(queue_->launched());
        backdoor().run_due_work(device_);
        if (uses_sockets()) notice_dead_peers();
    }
}

// Only a socket tells that its other end has died. A peer may have done its part just before.
void Communicator::notice_dead_peers() {
    for (int peer = 0; peer < size_ && error_ == success; ++peer) {
        struct flock held = byte_of(peer);
        if (peer == rank_ || fcntl(meeting_, F_OFD_GETLK, &held) != 0 || held.l_type != F_UNLCK) continue;
        if (backdoor().run_due_work(device_) && queue_->waits_for(peer))
            error_ = warn(remote_error, "socketProgress: Connection closed by remote peer localhost<40000>");
    }
}

// A rank that is alone only copies.
Result Communicator::launch(const std::vector<Task>& tasks, CUstream stream) {
    const auto copy = [&](const Task& task) {
        return task.source == task.target ||
               DRIVER(cuMemcpyAsync)(reinterpret_cast<CUdeviceptr>(task.target),
                                     reinterpret_cast<CUdeviceptr>(task.source), task.bytes(), stream) == CUDA_SUCCESS;
    };
    DRIVER(cuCtxPushCurrent)(context_);
    const bool is_launched = size_ == 1 && std::ranges::none_of(tasks, &Task::is_transfer)
                                 ? std::ranges::all_of(tasks, copy)
                                 : queue_->launch(tasks, {device_, stream});
    DRIVER(cuCtxPopCurrent)(nullptr);
    return is_launched ? success : cuda_failure();
}

bool Communicator::is_gpu_alive() const {
    backdoor().run_due_work(device_);
    std::size_t free = 0, total = 0;
    DRIVER(cuCtxPushCurrent)(context_);
    const bool is_alive = DRIVER(cuMemGetInfo)(&free, &total) == CUDA_SUCCESS;
    DRIVER(cuCtxPopCurrent)(nullptr);
    return is_alive;
}

void Communicator::finish() const {
    wait_until([&] {
        return queue_ == nullptr || !queue_->is_busy() || error_ != success || !backdoor().run_due_work(device_);
    });
}

Communicator* Communicator::split(int colour, int key) {
    Member& self = member(rank_);
    const std::uint64_t number = self.splits + 1;
    const std::size_t slot = number % self.colours_and_keys.size();
    self.colours_and_keys[slot] = {colour, key};
    self.splits = number;
    int size = 0;
    int rank = 0;
    for (int peer = 0; peer < size_; ++peer) {
        wait_until([&] { return member(peer).splits >= number; });
        const auto [their_colour, their_key] = member(peer).colours_and_keys[slot];
        if (their_colour == colour) ++size;
        if (their_colour == colour && std::pair(their_key, peer) < std::pair(key, rank_)) ++rank;
    }
    if (colour < 0) return nullptr;
    return new Communicator(meeting_place_ + "-" + std::to_string(number) + "." + std::to_string(colour), size, rank);
}

}  // namespace sim::nccl
