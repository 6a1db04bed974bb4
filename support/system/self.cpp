#include "support/system/self.hpp"

#include <pwd.h>
#include <sys/utsname.h>

#include <chrono>

namespace cudiag {

std::string variable(const char* name) {
    const char* value = std::getenv(name);
    return value != nullptr ? value : "";
}

fs::path own_executable() {
    std::error_code ignored;
    return fs::read_symlink("/proc/self/exe", ignored);
}

fs::path working_folder() {
    std::error_code ignored;
    return fs::current_path(ignored);
}

std::string host_name() {
    utsname system{};
    return uname(&system) == 0 ? system.nodename : "";
}

std::string platform_name() {
    utsname system{};
    return uname(&system) == 0 ? system.machine : "";
}

Identity identity_from(std::string user, std::string home) {
    // Asked only when needed: on a cluster the answer comes from a directory server.
    if (const passwd* account = user.empty() || home.empty() ? getpwuid(geteuid()) : nullptr) {
        if (user.empty()) user = account->pw_name;
        if (home.empty()) home = account->pw_dir;
    }
    while (home.size() > 1 && home.ends_with('/')) home.pop_back();
    const std::string real = real_path(home);
    return {user, home, real == home ? "" : real};
}

Identity own_identity() { return identity_from(variable("USER"), variable("HOME")); }

std::int64_t epoch_ms() { return std::chrono::system_clock::now().time_since_epoch() / std::chrono::milliseconds(1); }

std::int64_t monotonic_ms() {
    return std::chrono::steady_clock::now().time_since_epoch() / std::chrono::milliseconds(1);
}

}  // namespace cudiag
