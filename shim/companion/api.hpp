// The part of CPython's C API that the companion needs. All but `add_pending_call` need the GIL.
#pragma once

namespace cudiag::shim {

struct PythonObject;

// A PyMethodDef for a function that takes a tuple.
struct PythonFunction {
    const char* name;
    PythonObject* (*run)(PythonObject* self, PythonObject* arguments);
    int flags = 1;  // METH_VARARGS
    const char* documentation = nullptr;
};

struct PythonApi {
    using Object = PythonObject*;

    int (*add_pending_call)(int (*)(void*), void*);
    void* (*interpreter)();
    Object (*interpreter_state)(void*);
    Object (*modules)();
    Object (*get_item)(Object, const char*);
    int (*set_item)(Object, const char*, Object);
    Object (*build)(const char*, ...);
    int (*parse)(Object, const char*, ...);
    Object (*new_function)(const PythonFunction*, Object, Object);
    Object (*compile)(const char* source, const char* file, int start);
    Object (*evaluate)(Object code, Object globals, Object locals);
    Object (*call)(Object, const char*, ...);
    Object (*call_method)(Object, const char*, const char*, ...);
    void (*release)(Object);  // takes null
    void (*take_error)(Object*, Object*, Object*);
    void (*restore_error)(Object, Object, Object);
    void (*clear_error)();
    int (*error_is)(Object);
    Object *exception, *recursion_error;
};

// Null unless a Python of a known version is running, and has all of it.
const PythonApi* find_python_api();

// Once it has been found.
const PythonApi& python_api();

}  // namespace cudiag::shim
