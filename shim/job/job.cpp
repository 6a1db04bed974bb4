#include "job/job.hpp"

#include <sys/statvfs.h>

#include "job/collectives.hpp"
#include "job/communicators.hpp"
#include "job/state.hpp"
#include "process/ending.hpp"

namespace cudiag::shim {
namespace {

constexpr auto handlers = std::to_array<HandlerRow>({
    {"ncclCommInitRank", on_init_rank},
    {"ncclCommInitRankConfig", on_init_rank},
    {"ncclCommInitRankScalable", on_init_scalable},
    {"ncclCommInitAll", on_init_all},
    {"ncclCommSplit", on_split},
    {"ncclCommShrink", on_shrink},
    {"ncclCommGetAsyncError", on_get_async_error},
    {"ncclCommAbort", on_abort},
    {"ncclCommDestroy", on_destroy},

    {"ncclGroupStart", on_group_start},
    {"ncclGroupEnd", on_group_end},
    {"ncclAllGather", on_collective<2, 4>},
    {"ncclAllReduce", on_collective<2, 5>},
    {"ncclAlltoAll", on_collective<2, 4>},
    {"ncclBcast", on_collective<1, 4>},
    {"ncclBroadcast", on_collective<2, 5>},
    {"ncclGather", on_collective<2, 5>},
    {"ncclReduce", on_collective<2, 6>},
    {"ncclReduceScatter", on_collective<2, 5>},
    {"ncclScatter", on_collective<2, 5>},
    {"ncclSend", on_transfer},
    {"ncclRecv", on_transfer},
});

SpinLock lock;

// Now, because the segments are gone by the time that anything reads the record.
void measure_shared_memory() {
    struct statvfs space {};
    if (statvfs("/dev/shm", &space) != 0 || job().shared_memory_size != 0) return;
    job().shared_memory_free = space.f_bavail * space.f_frsize;
    job().shared_memory_size = space.f_blocks * space.f_frsize;
}

}  // namespace

SpinLock& job_lock() { return lock; }

Handler job_handler_for(const Function& function) { return find_handler(handlers, function); }

void note_failure_in_job(Library library, bool is_nested) {
    if (library == Library::nccl) measure_shared_memory();
    if (!is_nested) store_early_if_unsupervised();
}

void reset_job_after_fork() { lock.unlock(); }

}  // namespace cudiag::shim
