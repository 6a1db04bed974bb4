#include "companion/visits.hpp"

#include "base/settings.hpp"
#include "companion/channel.hpp"
#include "frameworks/names.hpp"
#include "record/writer.hpp"

namespace cudiag::shim {
namespace {

using Object = PythonObject*;

// In the interpreter's own state, so that one which is started again gets a new companion.
constexpr const char* scope_key = "cudiag.companion";

std::atomic<bool> is_pending, was_called_to_failure, was_called_to_fault;
std::atomic<Word> occasions;

const PythonApi* usable_api() {
    return settings().use_companion && existing_record() != nullptr ? find_python_api() : nullptr;
}

bool add_channel(Object scope) {
    const PythonApi& api = python_api();
    return std::ranges::all_of(channel_functions(), [&](const PythonFunction& function) {
        Object made = api.new_function(&function, nullptr, nullptr);
        const bool is_added = made != nullptr && api.set_item(api.get_item(scope, "channel"), function.name, made) == 0;
        api.release(made);
        return is_added;
    });
}

// The globals of the companion's first module, which loads the others. Null after an error.
Object companion_scope() {
    constexpr int file_input = 257;
    const PythonApi& api = python_api();
    Object state = api.interpreter_state(api.interpreter());
    if (state == nullptr) return nullptr;
    if (Object known = api.get_item(state, scope_key)) return known;
    Object builtins = api.get_item(api.modules(), "builtins");
    Object scope = api.build("{sOsss{}}", "__builtins__", builtins, "__name__", scope_key, "channel");
    if (scope == nullptr) return nullptr;
    Object code = add_channel(scope) ? api.compile(companion_source("__init__"), "<cudiag>", file_input) : nullptr;
    Object result = code != nullptr ? api.evaluate(code, scope, scope) : nullptr;
    const bool is_kept = result != nullptr && api.set_item(state, scope_key, scope) == 0;
    for (Object made : {result, code, scope}) api.release(made);
    return is_kept ? scope : nullptr;
}

// The program may be inside a function that torch.compile watches, which would go on to compile the companion.
class WithoutCompiler : Pinned {
public:
    WithoutCompiler() : module_(python_api().get_item(python_api().modules(), compiler_switch_module)) {
        if (module_ == nullptr) return;
        earlier_ = python_api().call_method(module_, compiler_switch, "(s)", static_cast<const char*>(nullptr));
        if (earlier_ == nullptr) python_api().clear_error();
    }

    ~WithoutCompiler() {
        if (earlier_ == nullptr) return;
        const PythonApi& api = python_api();
        Object type = nullptr, value = nullptr, traceback = nullptr;
        api.take_error(&type, &value, &traceback);
        api.release(api.call_method(module_, compiler_switch, "(N)", earlier_));
        api.restore_error(type, value, traceback);
    }

private:
    Object module_;
    Object earlier_ = nullptr;
};

// False if the program is to get the error that is set: an interrupt, or what one of its signal handlers raised.
bool run_companion() {
    const PythonApi& api = python_api();
    const WithoutCompiler without_compiler;
    Object scope = companion_scope();
    Object result = scope != nullptr ? api.call(api.get_item(scope, "visit"), nullptr) : nullptr;
    api.release(result);
    if (result != nullptr) return true;
    const bool is_our_own = api.error_is(scope == nullptr ? *api.exception : *api.recursion_error) != 0;
    if (is_our_own) api.clear_error();
    return is_our_own;
}

int visit(void*) {
    const KeepErrno keep_errno;
    is_pending = false;
    record::Record* record = existing_record();
    const bool is_for_fault = record != nullptr && has_fault();
    const bool went_well = run_companion();
    if (is_for_fault) store(record->header.companion_is_at_work, 0);
    return went_well ? 0 : -1;
}

}  // namespace

[[gnu::cold, gnu::noinline]] void call_companion() {
    const PythonApi* api = usable_api();
    if (api != nullptr && !is_pending.exchange(true) && api->add_pending_call(visit, nullptr) != 0) is_pending = false;
}

void call_companion_now_and_then() {
    if (std::has_single_bit(occasions.fetch_add(1, std::memory_order_relaxed) + 1)) call_companion();
}

void expect_companion() {
    if (usable_api() != nullptr) store(the_record().header.companion_is_at_work, 1);
}

void call_companion_to_failure() {
    if (!(has_fault() ? was_called_to_fault : was_called_to_failure).exchange(true)) call_companion();
}

void reset_companion_after_fork() {
    is_pending = was_called_to_failure = was_called_to_fault = false;
    occasions = 0;
}

}  // namespace cudiag::shim
