#include "companion/api.hpp"

#include <mutex>

#include "cpython/interpreter.hpp"
#include "loader/loader.hpp"

namespace cudiag::shim {
namespace {

PythonApi found_api;
std::atomic<bool> is_found;
SpinLock lock;

bool bind_all(PythonApi& found) {
    const Loader loader;
    bool is_complete = true;
    const auto bind = [&](auto& pointer, const char* name) {
        loader.bind(pointer, RTLD_DEFAULT, name);
        is_complete = is_complete && pointer != nullptr;
    };
    bind(found.add_pending_call, "Py_AddPendingCall");
    bind(found.interpreter, "PyInterpreterState_Get");
    bind(found.interpreter_state, "PyInterpreterState_GetDict");
    bind(found.modules, "PyImport_GetModuleDict");
    bind(found.get_item, "PyDict_GetItemString");
    bind(found.set_item, "PyDict_SetItemString");
    bind(found.build, "Py_BuildValue");
    bind(found.parse, "PyArg_ParseTuple");
    bind(found.new_function, "PyCFunction_NewEx");
    bind(found.compile, "Py_CompileString");
    bind(found.evaluate, "PyEval_EvalCode");
    bind(found.call, "PyObject_CallFunction");
    bind(found.call_method, "PyObject_CallMethod");
    bind(found.release, "Py_DecRef");
    bind(found.take_error, "PyErr_Fetch");
    bind(found.restore_error, "PyErr_Restore");
    bind(found.clear_error, "PyErr_Clear");
    bind(found.error_is, "PyErr_ExceptionMatches");
    bind(found.exception, "PyExc_Exception");
    bind(found.recursion_error, "PyExc_RecursionError");
    return is_complete;
}

}  // namespace

const PythonApi* find_python_api() {
    if (running_interpreter() == nullptr) return nullptr;
    if (is_found) return &found_api;
    PythonApi found{};
    if (!bind_all(found)) return nullptr;
    const std::lock_guard guard(lock);
    if (!is_found) found_api = found;
    is_found = true;
    return &found_api;
}

const PythonApi& python_api() { return found_api; }

}  // namespace cudiag::shim
