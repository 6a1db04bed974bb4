// ranks STORY [ODD_RANK]: one rank of a job that makes five steps. In the third, the odd rank does what the story says.
#include <fcntl.h>
#include <unistd.h>

#include <string>

#include "check.hpp"

// As NCCL's header has them, which the CUDA toolkit lacks.
struct UniqueId {
    char bytes[128];
};
extern "C" {
int ncclGetUniqueId(UniqueId*);
int ncclCommInitRank(void**, int size, UniqueId, int rank);
int ncclCommSplit(void*, int colour, int key, void**, void* config);
int ncclCommGetAsyncError(void*, int*);
int ncclCommDestroy(void*);
int ncclGroupStart();
int ncclGroupEnd();
int ncclAllReduce(const void*, void*, size_t, int type, int operation, void*, cudaStream_t);
int ncclBroadcast(const void*, void*, size_t, int type, int root, void*, cudaStream_t);
int ncclSend(const void*, size_t, int type, int peer, void*, cudaStream_t);
int ncclRecv(void*, size_t, int type, int peer, void*, cudaStream_t);
}

__global__ void compute(float* values) { values[0] = 1; }
__global__ void culprit(float* values) { values[0] = 2; }

float* values;
cudaStream_t stream;

int from_launcher(std::initializer_list<const char*> names) {
    for (const char* name : names) {
        if (const char* value = std::getenv(name)) return std::atoi(value);
    }
    return 0;
}

void tell(const char* news) {
    std::puts(news);
    std::fflush(stdout);
}

// Through a link in $TMPDIR, or in $CUDA_SIM_SHARED_FOLDER if the nodes do not share that.
UniqueId agree_on_id(int rank) {
    const char* folder = std::getenv("CUDA_SIM_SHARED_FOLDER");
    if (folder == nullptr) folder = std::getenv("TMPDIR");
    const std::string link = std::string(folder != nullptr ? folder : "/tmp") + "/id";
    UniqueId id{};
    if (rank == 0) CHECK(ncclGetUniqueId(&id) || symlink(id.bytes, link.c_str()));
    while (readlink(link.c_str(), id.bytes, sizeof id.bytes - 1) < 0) usleep(5000);
    return id;
}

// As a framework's watchdog does.
void wait_for(void* communicator) {
    cudaEvent_t end = nullptr;
    CHECK(cudaEventCreate(&end) || cudaEventRecord(end, stream));
    for (int error = 0; cudaEventQuery(end) == cudaErrorNotReady; usleep(5000)) {
        CHECK(ncclCommGetAsyncError(communicator, &error) || error);
    }
    CHECK(cudaEventSynchronize(end) || cudaEventDestroy(end));
}

void sleep_until_told(const char* news) {
    tell(news);
    while (access("go", F_OK) != 0) usleep(20000);
}

// What comes before the reduction that all ranks join.
void talk_to_some(const std::string& now, bool all_receive, int rank, void* all, void* pair) {
    if (now == "diverge" || now == "size" || now == "type" || now == "receive") tell("stuck");
    if (now == "diverge") CHECK(ncclBroadcast(values, values, 16, 0, 0, all, stream));  // <- broadcast
    if (all_receive) {
        CHECK(ncclRecv(values, 1, 0, rank ^ 1, all, stream));  // <- receive
        wait_for(all);
        CHECK(ncclSend(values, 1, 0, rank ^ 1, all, stream));
    }
    if (pair != nullptr) {
        CHECK(ncclAllReduce(values, values, 4, 0, 0, pair, stream));  // <- pair
        if (rank % 2 == 0) wait_for(pair);
    }
}

void join(const std::string& story, bool is_odd, int rank, int size, void*& all, void*& pair) {
    CHECK(cudaSetDevice(story == "same-gpu" && is_odd ? 0 : rank));
    CHECK(cudaMalloc(&values, 64) || cudaStreamCreate(&stream));
    if (story == "late" && is_odd) sleep_until_told("stuck");
    if (story == "late" && !is_odd) tell("stuck");
    CHECK(ncclCommInitRank(&all, size, agree_on_id(rank), rank));  // <- join
    if (story == "hang-in-pair") CHECK(ncclCommSplit(all, rank / 2, rank, &pair, nullptr));
}

int main(int count, char** arguments) {
    const int rank = from_launcher({"RANK", "OMPI_COMM_WORLD_RANK", "SLURM_PROCID", "UNKNOWN_LAUNCHER_INDEX"});
    const int size = from_launcher({"WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_NTASKS", "UNKNOWN_LAUNCHER_SIZE"});
    const std::string story = arguments[1];
    const bool is_odd = count > 2 && std::atoi(arguments[2]) == rank;
    void* all = nullptr;
    void* pair = nullptr;
    join(story, is_odd, rank, size, all, pair);

    for (int step = 1; step <= 5 || story == "busy"; ++step) {
        const std::string now = step == 3 && is_odd ? story : "";
        compute<<<1, 1, 0, stream>>>(values);  // <- compute
        CHECK(cudaGetLastError());
        if (step == 3 && !is_odd) tell("stuck");
        if (now == "hang-while-saving") CHECK(creat("model.pt", S_IRUSR | S_IWUSR) < 0);
        if (now.rfind("hang", 0) == 0) sleep_until_told("stuck");
        if (now == "exit") return 3;
        if (now == "fault") {
            culprit<<<1, 1, 0, stream>>>(values);  // <- culprit
            CHECK(cudaStreamSynchronize(stream));
        }
        talk_to_some(now, story == "receive" && step == 3, rank, all, pair);
        CHECK(ncclGroupStart());
        const int length = now == "size" ? 8 : 16, type = now == "type" ? 7 : 0;
        CHECK(ncclAllReduce(values, values, length, type, 0, all, stream));  // <- reduce
        CHECK(ncclGroupEnd());
        if (story == "hang-in-stream-wait") CHECK(cudaStreamSynchronize(stream));
        wait_for(all);
    }
    return ncclCommDestroy(all);
}
