#include "loader/loader.hpp"

#include <cstdlib>
#include <cstring>
#include <utility>

#include "loader/libc.hpp"

extern "C" [[gnu::visibility("hidden")]] const char __ehdr_start[], __etext[];  // NOLINT: the linker's names

namespace cudiag::shim {
namespace {

// A failed look-up of this name stands in for the saved message. The program's next loader call
// replaces or clears it, exactly as it would have the original.
constexpr const char* stand_in = "cudiag_saved_dlerror";
thread_local char* saved;

}  // namespace

bool is_stand_in(const char* message) { return message != nullptr && std::strstr(message, stand_in) != nullptr; }

char* saved_loader_message() { return saved; }

void save_loader_message(char* copy) { std::free(std::exchange(saved, copy)); }

Loader::Loader() {
    const char* message = real_dlerror.get()();
    message_was_waiting_ = message != nullptr;
    if (message_was_waiting_ && !is_stand_in(message)) save_loader_message(strdup(message));
}

Loader::~Loader() {
    real_dlerror.get()();
    if (message_was_waiting_) symbol(RTLD_DEFAULT, stand_in);
}

// NOLINTBEGIN(readability-convert-member-functions-to-static): having a Loader is the precondition
void* Loader::open(const char* file, int flags) const { return dlopen(file, flags); }

void Loader::close(void* handle) const { real_dlclose.get()(handle); }

void* Loader::symbol(void* handle, const char* name) const {
    void* volatile found = glibc_dlsym.get()(handle, name);  // no tail call: RTLD_NEXT must see the shim
    return found;
}

void* Loader::symbol(void* handle, const char* name, const char* version) const {
    void* volatile found = dlvsym(handle, name, version);
    return found;
}
// NOLINTEND(readability-convert-member-functions-to-static)

const char* file_containing(const void* address) {
    Dl_info info{};
    return real_dladdr.get()(address, &info) != 0 && info.dli_fname != nullptr ? info.dli_fname : "";
}

bool is_inside_shim(const void* address) {
    return word_of(address) >= word_of(__ehdr_start) && word_of(address) < word_of(__etext);
}

}  // namespace cudiag::shim
