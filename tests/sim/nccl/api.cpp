// NCCL's functions. Its types are opaque or plain numbers, so no NCCL header is needed.
#include <unistd.h>

#include <random>
#include <utility>

#include "nccl/communicator.hpp"

using namespace sim::nccl;

namespace {

struct UniqueId {
    std::array<char, 128> path;
};

struct Batch {
    Communicator* communicator;
    CUstream stream;
    std::vector<Task> tasks;
};

// Inside a group nothing reaches a stream, and no rank waits for another, until its end.
thread_local int group_depth;
thread_local std::vector<Batch> grouped_batches;
thread_local std::vector<std::function<Result()>> grouped_joins;

Result join(Communicator* communicator, CUcontext context) {
    const auto work = [=] {
        if (context != nullptr) DRIVER(cuCtxSetCurrent)(context);
        return communicator->join();
    };
    if (group_depth == 0) return work();
    grouped_joins.emplace_back(work);
    return success;
}

CUcontext current_context() {
    CUcontext context = nullptr;
    DRIVER(cuCtxGetCurrent)(&context);
    return context;
}

Result enqueue(const std::string& name, const Task& task, Communicator* communicator, CUstream stream) {
    const auto refuse = [&](const char* what, int value) {
        return warn(invalid_argument, name + " : invalid " + what + " " + std::to_string(value));
    };
    if (communicator == nullptr) return warn(invalid_argument, name + " : comm argument is NULL");
    if (task.peer < 0 || task.peer >= communicator->size()) return refuse("root", task.peer);
    if (task.type < 0 || task.type >= type_count) return refuse("type", task.type);
    if (task.operation < 0 || task.operation >= operator_count) return refuse("reduction operation", task.operation);
    if (communicator->async_error() != success) return communicator->async_error();
    if (task.count == 0 && !task.is_transfer()) return success;
    if (group_depth == 0) return communicator->launch({task}, stream);
    const auto batch = std::ranges::find_if(
        grouped_batches, [&](const Batch& one) { return one.communicator == communicator && one.stream == stream; });
    if (batch != grouped_batches.end()) {
        batch->tasks.push_back(task);
    } else {
        grouped_batches.push_back({communicator, stream, {task}});
    }
    return success;
}

Result answer(int* into, int value) {
    *into = value;
    return success;
}

}  // namespace

extern "C" {

Result ncclGetVersion(int* version) { return answer(version, 22809); }
const char* ncclGetLastError(Communicator*) { return last_warning.data(); }

const char* ncclGetErrorString(Result result) {
    switch (result) {
        case success: return "no error";
        case unhandled_cuda_error: return "unhandled cuda error (run with NCCL_DEBUG=INFO for details)";
        case system_error: return "unhandled system error (run with NCCL_DEBUG=INFO for details)";
        case invalid_argument: return "invalid argument (run with NCCL_DEBUG=WARN for details)";
        case invalid_usage: return "invalid usage (run with NCCL_DEBUG=WARN for details)";
        case remote_error: return "remote process exited or there was a network error";
    }
    return "unknown result code";
}

// The ranks meet in a file, so nodes with temporary folders of their own need CUDA_SIM_SHARED_FOLDER.
Result ncclGetUniqueId(UniqueId* id) {
    const char* folder =
        std::getenv(std::getenv("CUDA_SIM_SHARED_FOLDER") != nullptr ? "CUDA_SIM_SHARED_FOLDER" : "TMPDIR");
    *id = {};
    constexpr std::size_t longest_folder = 96;
    std::snprintf(id->path.data(), id->path.size(), "%s/sim-nccl-%08x",
                  folder != nullptr && std::strlen(folder) <= longest_folder ? folder : "/tmp", std::random_device()());
    return success;
}

Result ncclCommInitRank(Communicator** communicator, int size, UniqueId id, int rank) {
    if (size < 1 || size > most_ranks || rank < 0 || rank >= size)
        return warn(invalid_argument, "Invalid rank requested : " + std::to_string(rank) + "/" + std::to_string(size));
    *communicator = new Communicator(id.path.data(), size, rank);
    return join(*communicator, current_context());
}

// Every communicator blocks, which a program that asked otherwise sees as work that finished at once.
Result ncclCommInitRankConfig(Communicator** communicator, int size, UniqueId id, int rank, void*) {
    return ncclCommInitRank(communicator, size, id, rank);
}

Result ncclCommSplit(Communicator* parent, int colour, int key, Communicator** part, void*) {
    *part = parent->split(colour, key);
    return *part != nullptr ? join(*part, current_context()) : success;
}

Result ncclCommCount(Communicator* communicator, int* size) { return answer(size, communicator->size()); }
Result ncclCommUserRank(Communicator* communicator, int* rank) { return answer(rank, communicator->rank()); }
Result ncclCommCuDevice(Communicator* communicator, int* device) { return answer(device, communicator->device()); }
Result ncclCommGetAsyncError(Communicator* communicator, int* error) {
    return answer(error, communicator->async_error());
}

Result ncclCommFinalize(Communicator* communicator) {
    if (communicator != nullptr) communicator->finish();
    return success;
}

Result ncclCommAbort(Communicator* communicator) {
    delete communicator;
    return success;
}

Result ncclCommDestroy(Communicator* communicator) {
    ncclCommFinalize(communicator);
    return ncclCommAbort(communicator);
}

Result ncclGroupStart() {
    ++group_depth;
    return success;
}

Result ncclGroupEnd() {
    if (group_depth == 0) return warn(invalid_usage, "ncclGroupEnd: not in a group call.");
    if (--group_depth > 0) return success;
    std::atomic<Result> result = success;
    const auto keep_failure = [&](Result one) {
        if (one != success) result = one;
    };
    std::vector<std::thread> joining;
    for (const auto& work : std::exchange(grouped_joins, {})) joining.emplace_back([&, work] { keep_failure(work()); });
    for (std::thread& thread : joining) thread.join();
    const std::vector<Batch> batches = std::exchange(grouped_batches, {});
    // A group's set-up calls CUDA on each of its GPUs before the first launch, and so meets a fault on any of them.
    const auto is_alive = [](const Batch& batch) { return batch.communicator->is_gpu_alive(); };
    if (batches.size() > 1 && !std::ranges::all_of(batches, is_alive))
        return warn(unhandled_cuda_error, "Cuda failure");
    for (const Batch& batch : batches) keep_failure(batch.communicator->launch(batch.tasks, batch.stream));
    return result;
}

Result ncclCommInitAll(Communicator** communicators, int size, const int* devices) {
    if (size < 1 || size > most_ranks)
        return warn(invalid_argument, "Invalid device count requested : " + std::to_string(size));
    std::vector<CUcontext> contexts;
    for (int rank = 0; rank < size; ++rank) {
        if (DRIVER(cuInit)(0) != CUDA_SUCCESS ||
            DRIVER(cuDevicePrimaryCtxRetain)(&contexts.emplace_back(), devices != nullptr ? devices[rank] : rank) !=
                CUDA_SUCCESS)
            return cuda_failure();
    }
    UniqueId id;
    ncclGetUniqueId(&id);
    ncclGroupStart();
    for (int rank = 0; CUcontext context : contexts) {
        communicators[rank] = new Communicator(id.path.data(), size, rank);
        join(communicators[rank++], context);
    }
    return ncclGroupEnd();
}

Result ncclAllReduce(const void* from, void* to, std::size_t count, int type, int operation, Communicator* ranks,
                     CUstream stream) {
    return enqueue("AllReduce", {Kind::all_reduce, from, to, count, type, 0, operation}, ranks, stream);
}
Result ncclReduceScatter(const void* from, void* to, std::size_t count, int type, int operation, Communicator* ranks,
                         CUstream stream) {
    return enqueue("ReduceScatter", {Kind::reduce_scatter, from, to, count, type, 0, operation}, ranks, stream);
}
Result ncclReduce(const void* from, void* to, std::size_t count, int type, int operation, int root, Communicator* ranks,
                  CUstream stream) {
    return enqueue("Reduce", {Kind::reduce, from, to, count, type, root, operation}, ranks, stream);
}
Result ncclAllGather(const void* from, void* to, std::size_t count, int type, Communicator* ranks, CUstream stream) {
    return enqueue("AllGather", {Kind::all_gather, from, to, count, type}, ranks, stream);
}
Result ncclAlltoAll(const void* from, void* to, std::size_t count, int type, Communicator* ranks, CUstream stream) {
    return enqueue("AlltoAll", {Kind::all_to_all, from, to, count, type}, ranks, stream);
}
Result ncclGather(const void* from, void* to, std::size_t count, int type, int root, Communicator* ranks,
                  CUstream stream) {
    return enqueue("Gather", {Kind::gather, from, to, count, type, root}, ranks, stream);
}
Result ncclScatter(const void* from, void* to, std::size_t count, int type, int root, Communicator* ranks,
                   CUstream stream) {
    return enqueue("Scatter", {Kind::scatter, from, to, count, type, root}, ranks, stream);
}
Result ncclBroadcast(const void* from, void* to, std::size_t count, int type, int root, Communicator* ranks,
                     CUstream stream) {
    return enqueue("Broadcast", {Kind::broadcast, from, to, count, type, root}, ranks, stream);
}
Result ncclBcast(void* buffer, std::size_t count, int type, int root, Communicator* ranks, CUstream stream) {
    return ncclBroadcast(buffer, buffer, count, type, root, ranks, stream);
}
Result ncclSend(const void* from, std::size_t count, int type, int peer, Communicator* ranks, CUstream stream) {
    return enqueue("Send", {Kind::send, from, nullptr, count, type, peer}, ranks, stream);
}
Result ncclRecv(void* to, std::size_t count, int type, int peer, Communicator* ranks, CUstream stream) {
    return enqueue("Recv", {Kind::receive, nullptr, to, count, type, peer}, ranks, stream);
}
}
