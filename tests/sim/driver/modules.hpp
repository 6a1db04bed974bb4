// Loaded code. A module and its functions belong to a context. A library and its kernels belong to none, and become
// a module in each context that uses them. None is ever freed, because queued launches point into them.
#pragma once

#include "driver/handles.hpp"
#include "driver/kernel_models.hpp"

namespace sim {

struct Kernel;
struct Module;

struct Function : Handled<Function, CUfunction> {
    Function(Module& home, std::string mangled_name, std::vector<Parameter> layout);

    Module* module;
    Kernel* kernel = nullptr;  // if it came from a library
    std::string name;
    std::vector<Parameter> parameters;
    Behaviour behaviour;
    Resources resources;
    int shared_limit;
    int carveout = -1;
    bool allows_large_clusters = false;

    int most_threads_for_registers() const;
    int most_threads() const;
    int blocks_per_multiprocessor(int threads, std::size_t shared_bytes) const;
};

struct Module : Handled<Module, CUmodule> {
    struct Storage {
        CUdeviceptr address;
        std::uint64_t block;
    };

    Module(Image code, Context& home);

    Image image;
    Context* context;
    std::map<std::string, Function> functions;
    std::map<std::string, Storage> variables;
};

struct Library;

struct Kernel : Handled<Kernel, CUkernel> {
    Library* library = nullptr;
    std::string name;
    std::vector<Parameter> parameters;
};

struct Library : Handled<Library, CUlibrary> {
    explicit Library(Image code) : image(std::move(code)) {}

    Image image;
    std::optional<Image> for_look_ups;  // with some architecture's code selected
    std::map<std::string, Kernel> kernels;
    std::map<const Context*, Module*> modules;
};

// A function's handle only.
inline Function& function_of(CUfunction handle) { return Function::of(handle, CUDA_ERROR_INVALID_HANDLE); }
inline Kernel& kernel_of(CUkernel handle) { return Kernel::of(handle, CUDA_ERROR_INVALID_HANDLE); }

Function& function_in(Context& context, Kernel& kernel);

// Launches, kernel nodes and occupancy take either kind of handle.
Function& function_or_kernel(void* handle, Context& context);

}  // namespace sim
