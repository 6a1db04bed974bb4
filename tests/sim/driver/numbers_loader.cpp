// Finds PyTorch in the process and loads numbers/ beside it, which is compiled once for each build of PyTorch.
#include <dlfcn.h>
#include <link.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <filesystem>
#include <fstream>

#include "backdoor.hpp"
#include "driver/backdoor_models.hpp"
#include "numbers_build.hpp"

namespace sim {
namespace {

namespace fs = std::filesystem;

// Empty if it is not loaded. Unlike dlopen(), this leaves dlerror() alone and takes no lock that a constructor holds.
fs::path pytorch_folder() {
    fs::path folder;
    dl_iterate_phdr(
        [](dl_phdr_info* object, std::size_t, void* result) {
            if (!std::string_view(object->dlpi_name).ends_with("/libtorch_cuda.so")) return 0;
            *static_cast<fs::path*>(result) = fs::path(object->dlpi_name).parent_path().parent_path();
            return 1;
        },
        &folder);
    return folder;
}

fs::path library_for(const fs::path& pytorch) {
    std::ostringstream identity;
    identity << numbers_sources_hash << std::ifstream(pytorch / "version.py").rdbuf();
    return fs::path(numbers_folder) /
           ("libnumbers-" + std::to_string(std::hash<std::string>()(identity.str())) + ".so");
}

// The compiler is not the program under test, so it runs without the preloads.
void compile(std::string pytorch, std::string library) {
    std::string script = numbers_build_script;
    std::string cuda_include = numbers_cuda_include;
    const std::array<char*, 5> arguments{script.data(), pytorch.data(), cuda_include.data(), library.data(), nullptr};
    std::vector<char*> environment;
    for (char** entry = environ; *entry != nullptr; ++entry) {
        if (!std::string_view(*entry).starts_with("LD_")) environment.push_back(*entry);
    }
    environment.push_back(nullptr);
    pid_t child = 0;
    if (posix_spawn(&child, script.c_str(), nullptr, nullptr, arguments.data(), environment.data()) == 0)
        TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
}

}  // namespace

void start_numbers() {
    static std::atomic<bool> has_started;
    if (has_started || setting("NO_NUMBERS") == "1" || setting("GPUS") == "none") return;
    const fs::path pytorch = pytorch_folder();
    if (pytorch.empty() || has_started.exchange(true)) return;
    const fs::path library = library_for(pytorch);
    if (access(library.c_str(), R_OK) != 0) compile(pytorch, library);
    void* loaded = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (loaded == nullptr) {
        std::fprintf(stderr, "simulator: PyTorch's operations will give no numbers: %s\n", dlerror());
        return;
    }
    reinterpret_cast<void (*)(const Backdoor*)>(dlsym(loaded, "simStartNumbers"))(simBackdoor());
}

}  // namespace sim
