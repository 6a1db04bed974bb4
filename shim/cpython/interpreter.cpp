#include "cpython/interpreter.hpp"

#include <cstdlib>

#include "loader/loader.hpp"
#include "record/writer.hpp"

namespace cudiag::shim {
namespace {

enum : int { unknown, being_stored, known };
std::atomic<int> discovery;
Interpreter own_interpreter;

// The start of _Py_DebugOffsets, which is all that its versions have in common.
struct DebugOffsets {
    std::array<char, 8> cookie;
    Word version, is_free_threaded;

    bool is_valid() const { return std::string_view(cookie.data(), cookie.size()) == "xdebugpy"; }
};

// Structures move until a version's first release candidate.
bool is_alpha_or_beta(std::string_view version) {
    const std::size_t suffix = version.find_first_not_of("0123456789.");
    return suffix != std::string_view::npos && (version[suffix] == 'a' || version[suffix] == 'b');
}

Interpreter find_interpreter() {
    const Loader loader;
    Interpreter found{};
    const char* (*get_version)() = nullptr;
    loader.bind(get_version, RTLD_DEFAULT, "Py_GetVersion");
    if (get_version == nullptr) return found;
    found.version = get_version();
    loader.bind(found.is_initialized, RTLD_DEFAULT, "Py_IsInitialized");
    loader.bind(found.this_thread, RTLD_DEFAULT, "PyGILState_GetThisThreadState");
    loader.bind(found.main_interpreter, RTLD_DEFAULT, "PyInterpreterState_Main");
    loader.bind(found.first_thread, RTLD_DEFAULT, "PyInterpreterState_ThreadHead");
    const bool is_complete = found.is_initialized != nullptr && found.this_thread != nullptr &&
                             found.main_interpreter != nullptr && found.first_thread != nullptr;
    const std::string_view version = found.version;
    const bool has_other_layout =
        is_alpha_or_beta(version) || loader.symbol(RTLD_DEFAULT, "PyModule_Create2TraceRefs") != nullptr;
    if (!is_complete || !version.starts_with("3.") || has_other_layout) return found;
    const long minor = std::strtol(found.version + 2, nullptr, 10);
    const auto* runtime = static_cast<const DebugOffsets*>(loader.symbol(RTLD_DEFAULT, "_PyRuntime"));
    const bool describes_itself = minor >= 13;
    if (describes_itself && (runtime == nullptr || !runtime->is_valid())) return found;
    const bool is_free_threaded = describes_itself && runtime->is_free_threaded != 0;
    for (const PythonLayout& layout : python_layouts) {
        if (layout.minor == minor && layout.is_free_threaded == is_free_threaded) found.layout = &layout;
    }
    return found;
}

[[gnu::cold, gnu::noinline]] void store_interpreter() {
    const Interpreter found = find_interpreter();
    if (int expected = unknown; discovery.compare_exchange_strong(expected, being_stored)) {
        own_interpreter = found;
        discovery.store(known, std::memory_order_release);
    }
    // Another thread's copy takes an instant, unless a fork() left that thread behind.
    for (int tries = 0; tries < 1000 && discovery.load(std::memory_order_acquire) != known; ++tries) sched_yield();
}

[[gnu::cold, gnu::noinline]] void record_version() {
    store(the_record().header.python_version,
          failure_arena().intern(own_interpreter.version, std::strcspn(own_interpreter.version, " ")));
}

}  // namespace

const Interpreter* running_interpreter() {
    if (discovery.load(std::memory_order_acquire) != known) {
        store_interpreter();
        if (discovery.load(std::memory_order_acquire) != known) return nullptr;
    }
    if (own_interpreter.version == nullptr) return nullptr;
    if (load(the_record().header.python_version) == 0) record_version();
    return own_interpreter.layout != nullptr && own_interpreter.is_initialized() != 0 ? &own_interpreter : nullptr;
}

}  // namespace cudiag::shim
