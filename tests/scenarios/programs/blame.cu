// blame WHAT [STATUS [LAST WORDS]]: a call fails, the program goes on in some way, and it exits with STATUS.
#include <unistd.h>

#include <csignal>
#include <map>
#include <string>
#include <thread>

#include "check.hpp"

__global__ void work(float* data) { data[threadIdx.x] = 1; }

extern "C" {
int cublasCreate_v2(void**);
int cublasSgemm_v2(void*, int, int, int, int, int, const float*, const void*, int, const void*, int, const float*,
                   void*, int);
}

namespace {

constexpr std::size_t too_much = std::size_t{64} << 30;
float* memory = nullptr;
float host[2048];

void go_on() { work<<<1, 32>>>(memory); }

void upload(std::size_t bytes) {
    cudaMemcpy(memory, host, bytes, cudaMemcpyHostToDevice);  // <- upload
}

void tune() {
    for (int threads = 4096;; threads /= 2) {
        work<<<1, threads>>>(memory);
        if (cudaGetLastError() == cudaSuccess) return;
    }
}

void tune_unchecked() {
    for (const int threads : {2048, 1024}) work<<<1, threads>>>(memory);
}

void fall_back() {
    work<<<1, 2048>>>(memory);
    if (cudaGetLastError() != cudaSuccess) go_on();
}

void ignore_launch() {
    work<<<1, 2048>>>(memory);  // <- ignore-launch
    go_on();
}

void last_launch_fails() {
    for (const int threads : {1024, 2048}) work<<<1, threads>>>(memory);  // <- last-launch-fails
}

void ignore_copy() {
    upload(sizeof host);
    cudaMemcpy(memory + 1, host, 4, cudaMemcpyHostToDevice);
}

void copy_again() {
    upload(sizeof host);
    upload(4);
}

void ignore_fill() {
    cudaMemset(memory, 0, sizeof host);  // <- ignore-fill
    go_on();
}

void ignore_product() {
    void* handle = nullptr;
    cublasCreate_v2(&handle);
    const float one = 1;
    cublasSgemm_v2(handle, 0, 0, 8, 8, 2, &one, memory, 2, memory, 2, &one, memory, 8);  // <- ignore-product
    go_on();
}

void find_device() {
    for (int device = 3; cudaSetDevice(device) != cudaSuccess;) --device;
}

void survive() {
    float* more = nullptr;
    if (cudaMalloc(&more, too_much) != cudaSuccess) std::fputs("cudaMalloc: out of memory\n", stderr);
    go_on();
}

void stop() {
    float* more = nullptr;
    cudaMalloc(&more, too_much);  // <- stop
}

void clear() {
    stop();
    cudaGetLastError();
}

void stop_beside_other_thread() {
    stop();
    std::fputs("cudaMalloc: out of memory\n", stderr);
    std::thread(go_on).join();
}

void check_late() {
    cudaSetDevice(5);  // <- check-late
    go_on();
    EXPECT(cudaGetLastError() == cudaErrorInvalidDevice);  // <- late check
    cudaDeviceSynchronize();
}

void launch_null() {
    float* more = nullptr;
    cudaMalloc(&more, too_much);  // <- launch-null
    cudaMalloc(&memory, 4096);
    work<<<1, 32>>>(more);
    cudaDeviceSynchronize();
}

void copy_null() {
    float* more = nullptr;
    cudaMalloc(&more, too_much);  // <- copy-null
    cudaMemcpy(more, host, sizeof host, cudaMemcpyHostToDevice);
    go_on();
}

void null_of_its_own() {
    for (std::size_t size = too_much; cudaMalloc(&memory, size) != cudaSuccess;) size /= 16;
    work<<<1, 32>>>(nullptr);  // <- null-of-its-own
    cudaDeviceSynchronize();
    cudaMemcpy(nullptr, host, 4, static_cast<cudaMemcpyKind>(9));  // NOLINT: the mistake
}

void keep_handlers() {
    survive();
    for (const int signal : {SIGABRT, SIGFPE, SIGBUS}) EXPECT(std::signal(signal, SIG_DFL) == SIG_DFL);
}

// Until its input ends.
void serve() {
    work<<<1, 32>>>(memory);  // <- serve
    cudaDeviceSynchronize();
    for (char request = 0; read(STDIN_FILENO, &request, 1) == 1;) go_on();
}

}  // namespace

int main(int count, char** arguments) {
    const std::map<std::string, void (*)()> ways{{"tune", tune},
                                                 {"tune-unchecked", tune_unchecked},
                                                 {"fall-back", fall_back},
                                                 {"ignore-launch", ignore_launch},
                                                 {"last-launch-fails", last_launch_fails},
                                                 {"upload", ignore_copy},
                                                 {"copy-again", copy_again},
                                                 {"ignore-fill", ignore_fill},
                                                 {"ignore-product", ignore_product},
                                                 {"find-device", find_device},
                                                 {"survive", survive},
                                                 {"stop", stop},
                                                 {"clear", clear},
                                                 {"other-thread", stop_beside_other_thread},
                                                 {"check-late", check_late},
                                                 {"launch-null", launch_null},
                                                 {"copy-null", copy_null},
                                                 {"null-of-its-own", null_of_its_own},
                                                 {"keep-handlers", keep_handlers},
                                                 {"serve", serve}};
    EXPECT(cudaMalloc(&memory, 4096) == cudaSuccess);
    ways.at(arguments[1])();
    if (count > 3) std::fprintf(stderr, "%s\n", arguments[3]);
    return count > 2 ? std::atoi(arguments[2]) : 0;
}
