#include "failures/loader_failures.hpp"

#include <algorithm>
#include <cstdlib>

#include "base/format.hpp"
#include "base/text.hpp"
#include "failures/failures.hpp"
#include "loader/loader.hpp"
#include "process/opening.hpp"
#include "stacks/native_stack.hpp"

namespace cudiag::shim {
namespace {

constexpr auto libraries =
    std::to_array<std::string_view>({"libcuda.so", "libcudart", "libcublas", "libcudnn", "libcufft", "libcufile",
                                     "libcupti", "libcurand", "libcusolver", "libcusparse", "libcutensor", "libnccl.so",
                                     "libnpp", "libnvrtc", "libnvJitLink", "libnvjpeg", "libnvshmem"});

std::atomic<bool> watches_exit;

// What was loaded after the failure tells a program that got past it from one that died of it.
void record_last_modules(int, void*) {
    if (existing_record() != nullptr) record_modules();
}

}  // namespace

bool is_about_cuda_library(const char* message) {
    const std::string_view text = message;
    const std::size_t symbol = text.find(": undefined symbol: ");
    // Looking for a function that may be absent is routine. Of the symbols that a file needs, only NCCL's have no
    // version.
    if (symbol != std::string_view::npos && !contains(text, ", version "))
        return contains(text, "symbol: nccl") && !contains(text, "libnccl");
    const bool is_known_failure = symbol != std::string_view::npos || contains(text, "No such file") ||
                                  contains(text, "not found (required by") || contains(text, "not defined in file");
    return is_known_failure &&
           std::ranges::any_of(libraries, [&](std::string_view name) { return contains(text, name); });
}

void record_loader_failure(const char* message) {
    const KeepErrno keep_errno;
    record::Record* record = open_record();
    if (record == nullptr) return;
    record_modules();
    const std::array<Word, 1> newest_module{load(record->header.modules)};
    record_failure({Library::driver, "dlopen", -1, nullptr, newest_module, {}, message});
    if (!watches_exit.exchange(true)) on_exit(record_last_modules, nullptr);
}

void record_absent_function(const char* name, const void* caller) {
    std::array<char, 1024> message{};
    format_into(message, FMT_COMPILE("{}: undefined symbol: {}"), file_containing(caller), name);
    record_loader_failure(message.data());
}

}  // namespace cudiag::shim
