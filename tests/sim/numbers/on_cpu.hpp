// Makes room for CPU operations on a thread that is in the middle of the program's own.
#pragma once

#include <ATen/Parallel.h>
#include <ATen/record_function.h>
#include <c10/core/impl/LocalDispatchKeySet.h>
#include <dlfcn.h>

namespace sim::numbers {

// Hides them from autograd, autocast, Python's modes, profilers and warnings.
class Unobserved {
    struct Silence : c10::WarningHandler {
        void process(const c10::Warning&) override {}
    };

    static c10::DispatchKeySet hidden_keys() {
        using Key = c10::DispatchKey;
        return c10::default_excluded_set | c10::autograd_dispatch_keyset_with_ADInplaceOrView |
               c10::DispatchKeySet({Key::Python, Key::PythonTLSSnapshot});
    }

    c10::impl::ForceDispatchKeyGuard keys_{c10::DispatchKeySet(c10::DispatchKey::BackendSelect), hidden_keys()};
    at::DisableRecordFunctionGuard callbacks_;
    Silence silence_;
    c10::WarningUtils::WarningHandlerGuard warnings_{&silence_};
};

// A pool would add threads to the program, and hang in its forked children.
class OneThread {
public:
    OneThread() : openmp_threads_(at::get_num_threads()), mkl_threads_(set_mkl(1)) { set_openmp(1); }
    ~OneThread() {
        set_openmp(openmp_threads_);
        set_mkl(mkl_threads_);
    }
    OneThread(const OneThread&) = delete;
    OneThread& operator=(const OneThread&) = delete;

private:
    using Setter = int (*)(int);

    // at::set_num_threads() would change every thread's.
    static Setter find(const char* name) {
        const auto found = reinterpret_cast<Setter>(dlsym(dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD), name));
        return found != nullptr ? found : +[](int) { return 0; };
    }

    static inline const Setter set_openmp = find("omp_set_num_threads");
    static inline const Setter set_mkl = find("MKL_Set_Num_Threads_Local");

    int openmp_threads_, mkl_threads_;
};

}  // namespace sim::numbers
