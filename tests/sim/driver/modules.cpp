// A library's code is matched to the GPU at first use, a module's at once.
#include "driver/modules.hpp"

#include <fstream>

#include "driver/blocks.hpp"
#include "driver/limits.hpp"

namespace sim {
namespace {

Function& find_function(Module& module, const std::string& name) {
    if (const auto found = module.functions.find(name); found != module.functions.end()) return found->second;
    const auto parameters = module.image.parameters_of(name);
    require(parameters.has_value(), CUDA_ERROR_NOT_FOUND);
    return module.functions.try_emplace(name, module, name, *parameters).first->second;
}

Module& module_in(Context& context, Library& library) {
    if (!library.modules.contains(&context)) library.modules.emplace(&context, new Module(library.image, context));
    return *library.modules.at(&context);
}

void unload(Module& module) {
    module.withdraw();
    for (auto& entry : module.functions) entry.second.withdraw();
    for (const auto& entry : module.variables) {
        if (Block* block = surviving_block(entry.second.address, entry.second.block)) release(*block);
    }
}

// A variable gets its memory at first use, and again after a reset.
void find_variable(CUdeviceptr* address, std::size_t* size, Module& module, const std::string& name) {
    Module::Storage& storage = module.variables[name];
    Block* block = surviving_block(storage.address, storage.block);
    if (block == nullptr) {
        const auto variable = module.image.variable(name);
        require(variable.has_value(), CUDA_ERROR_NOT_FOUND);
        block = &add_block({variable->is_managed ? Block::managed : Block::plain, variable->size,
                            module.context->device, variable->is_managed ? nullptr : module.context});
        block->needs_free = false;
        std::memcpy(block->backing, variable->initial_bytes.data(), variable->initial_bytes.size());
        storage = {block->address, block->id};
    }
    give(address, block->address);
    give(size, block->size);
}

std::string contents_of(const char* path) {
    require(path != nullptr, CUDA_ERROR_INVALID_VALUE);
    const std::ifstream file(path, std::ios::binary);
    require(file.is_open(), CUDA_ERROR_FILE_NOT_FOUND);
    std::ostringstream bytes;
    bytes << file.rdbuf();
    require(bytes.view().size() >= sizeof(std::uint64_t), CUDA_ERROR_INVALID_IMAGE);
    return bytes.str();
}

CUlibrary load_library(const void* data) {
    Image image(data);
    image.keep_bytes();
    return (new Library(std::move(image)))->handle();
}

Module& module_of(CUmodule handle) { return Module::of(handle, CUDA_ERROR_INVALID_HANDLE); }
Library& library_of(CUlibrary handle) { return Library::of(handle, CUDA_ERROR_INVALID_HANDLE); }

}  // namespace

Module::Module(Image code, Context& home) : image(std::move(code)), context(&home) {
    static const int newest = newest_ptx();
    const int arch = home.device->gpu.arch;
    require_healthy(home);
    require(image.runs_on(arch), CUDA_ERROR_NO_BINARY_FOR_GPU);
    require(!image.needs_newer_ptx(arch, newest), CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
    image.select(arch);
}

Function::Function(Module& home, std::string mangled_name, std::vector<Parameter> layout)
    : module(&home),
      name(std::move(mangled_name)),
      parameters(std::move(layout)),
      behaviour(name),
      resources(home.image.resources_of(name)),
      shared_limit(std::max(limits::shared_bytes - resources.shared_bytes, 0)) {}

Function& function_in(Context& context, Kernel& kernel) {
    Function& function = find_function(module_in(context, *kernel.library), kernel.name);
    function.kernel = &kernel;
    return function;
}

Function& function_or_kernel(void* handle, Context& context) {
    Function* function = Function::find(handle);
    if (function == nullptr) return function_in(context, kernel_of(static_cast<CUkernel>(handle)));
    require(function->module->context == &context, CUDA_ERROR_INVALID_HANDLE, "The function is another context's");
    return *function;
}

}  // namespace sim

using namespace sim;

extern "C" {

CUresult cuModuleLoadData(CUmodule* handle, const void* data) {
    API({ *handle = (new Module(Image(data), current_context()))->handle(); });
}

CUresult cuModuleLoadDataEx(CUmodule* handle, const void* data, unsigned, CUjit_option*, void**) {
    return cuModuleLoadData(handle, data);
}

CUresult cuModuleLoadFatBinary(CUmodule* handle, const void* data) { return cuModuleLoadData(handle, data); }

CUresult cuModuleLoad(CUmodule* handle, const char* path) {
    API({ *handle = (new Module(Image(contents_of(path).c_str()), current_context()))->handle(); });
}

CUresult cuLibraryLoadData(CUlibrary* handle, const void* data, CUjit_option*, void**, unsigned, CUlibraryOption*,
                           void**, unsigned) {
    API({ *handle = load_library(data); });
}

CUresult cuLibraryLoadFromFile(CUlibrary* handle, const char* path, CUjit_option*, void**, unsigned, CUlibraryOption*,
                               void**, unsigned) {
    API({ *handle = load_library(contents_of(path).c_str()); });
}

CUresult cuModuleUnload(CUmodule handle) {
    API({ unload(module_of(handle)); });
}

CUresult cuLibraryUnload(CUlibrary handle) {
    API({
        Library& library = library_of(handle);
        library.withdraw();
        for (auto& entry : library.kernels) entry.second.withdraw();
        for (const auto& entry : library.modules) unload(*entry.second);
    });
}

CUresult cuModuleGetLoadingMode(CUmoduleLoadingMode* mode) {
    API({ *mode = CU_MODULE_LAZY_LOADING; });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
    API({ *function = find_function(module_of(module), name).handle(); });
}

CUresult cuLibraryGetKernel(CUkernel* handle, CUlibrary library_handle, const char* name) {
    API({
        Library& library = library_of(library_handle);
        if (!library.for_look_ups) library.for_look_ups.emplace(library.image).select(device_of(0).gpu.arch);
        const auto parameters = library.for_look_ups->parameters_of(name);
        require(parameters.has_value(), CUDA_ERROR_NOT_FOUND);
        Kernel& kernel = library.kernels[name];
        if (kernel.library == nullptr)
            std::tie(kernel.library, kernel.name, kernel.parameters) = std::tuple(&library, name, *parameters);
        *handle = kernel.handle();
    });
}

CUresult cuLibraryGetModule(CUmodule* module, CUlibrary library) {
    API({ *module = module_in(current_context(), library_of(library)).handle(); });
}

CUresult cuKernelGetFunction(CUfunction* function, CUkernel kernel) {
    API({ *function = function_in(healthy_context(), kernel_of(kernel)).handle(); });
}

CUresult cuKernelGetLibrary(CUlibrary* library, CUkernel kernel) {
    API({ *library = kernel_of(kernel).library->handle(); });
}

CUresult cuFuncGetModule(CUmodule* module, CUfunction function) {
    API({ *module = function_of(function).module->handle(); });
}

CUresult cuModuleGetGlobal(CUdeviceptr* address, std::size_t* size, CUmodule module, const char* name) {
    API({ find_variable(address, size, module_of(module), name); });
}

CUresult cuLibraryGetGlobal(CUdeviceptr* address, std::size_t* size, CUlibrary library, const char* name) {
    API({ find_variable(address, size, module_in(current_context(), library_of(library)), name); });
}
}
