#include "driver/error_text.hpp"

#include <cstdlib>
#include <utility>

#include "base/format.hpp"
#include "driver/api.hpp"
#include "loader/targets.hpp"
#include "record/writer.hpp"

namespace cudiag::shim {
namespace {

constexpr std::size_t longest_text = 400;

thread_local std::array<char, longest_text> driver_log;

// Reading cuDNN's message may clear it, so it is kept here for the program to read.
thread_local char* unread_cudnn_message;

void on_driver_log(void*, CUlogLevel level, char* message, std::size_t length) {
    if (level != CU_LOG_LEVEL_ERROR || message == nullptr) return;
    const std::string_view text(message, strnlen(message, length));
    format_into(std::span(driver_log).subspan(std::strlen(driver_log.data())), FMT_COMPILE("{}\n"), text);
}

const char* read_cudnn_message(const void* target) {
    const auto read =
        reinterpret_cast<void (*)(char*, std::size_t)>(function_beside(target, "cudnnGetLastErrorString"));
    if (read == nullptr) return nullptr;
    std::array<char, 8192> message{};
    read(message.data(), message.size() - 1);
    if (message[0] != '\0') {
        std::free(unread_cudnn_message);
        unread_cudnn_message = strdup(message.data());
    }
    return unread_cudnn_message;
}

const char* read_nccl_message(const void* target) {
    const auto read = reinterpret_cast<const char* (*)(void*)>(function_beside(target, "ncclGetLastError"));
    return read != nullptr ? read(nullptr) : nullptr;
}

}  // namespace

void listen_to_driver_log() {
    const DriverApi* driver = driver_api();
    void* subscription = nullptr;
    if (driver != nullptr && driver->register_log_callback != nullptr) {
        driver->register_log_callback(on_driver_log, nullptr, &subscription);
    }
}

void discard_driver_log() { driver_log[0] = '\0'; }

record::Ref take_error_text(Library library, int status, const void* target) {
    const char* text = driver_log.data();
    if (library == Library::cudnn && !is_cudnn_not_supported(library, status)) text = read_cudnn_message(target);
    if (library == Library::nccl) text = read_nccl_message(target);
    // From the history's share: a program that handles many different errors must not use up the rest.
    const Ref ref = text != nullptr && *text != '\0' ? history_arena().intern(text, strnlen(text, longest_text)) : 0;
    discard_driver_log();
    return ref;
}

void on_cudnn_last_error(Call& call) {
    call.forward();
    auto* buffer = call.argument<char*>(0);
    const auto size = call.argument<std::size_t>(1);
    if (unread_cudnn_message == nullptr || buffer == nullptr || size == 0) return;
    if (buffer[0] == '\0') keep_text({buffer, size}, unread_cudnn_message);
    std::free(std::exchange(unread_cudnn_message, nullptr));
}

}  // namespace cudiag::shim
