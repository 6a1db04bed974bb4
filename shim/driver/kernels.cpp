#include "driver/kernels.hpp"

#include "arguments/pointers.hpp"
#include "driver/api.hpp"
#include "driver/error_text.hpp"
#include "frameworks/names.hpp"
#include "frameworks/pytorch_kernels.hpp"
#include "record/writer.hpp"

namespace cudiag::shim {
namespace {

// Names that the program may free. They enter the record only if the kernel is used.
std::array<char, 5 << 19> name_bytes;
std::uint32_t name_bytes_used;
constinit BlobIndex name_index;

const char* keep_name(const char* name) {
    const Arena names(name_bytes, name_bytes_used, name_index);
    return name != nullptr ? names.text_at(names.text(name), nullptr) : nullptr;
}

// What nvcc's code passes. NVIDIA's header for it comes only with the compiler, which a build should not need.
struct FatBinaryWrapper {
    static constexpr int usual_magic = 0x466243b1;

    int magic, version;
    const void* fat_binary;
};

Word fat_binary_in(const void* image) {
    if (image == nullptr) return 0;
    const bool is_wrapped = read_as<int>(image) == FatBinaryWrapper::usual_magic;
    return word_of(is_wrapped ? static_cast<const FatBinaryWrapper*>(image)->fat_binary : image);
}

Word image_of(Word handle) {
    HandleInfo* info = find_handle(handle);
    return info != nullptr ? load(info->image) : 0;
}

[[gnu::noinline]] const char* ask_driver_for_name(Word handle) {
    const DriverApi* driver = driver_api();
    if (driver == nullptr || driver->function_name == nullptr || driver->kernel_name == nullptr) return nullptr;
    const char* name = nullptr;
    // A launch takes either kind of handle.
    const bool found = driver->function_name(&name, handle) == 0 || driver->kernel_name(&name, handle) == 0;
    discard_driver_log();
    return found ? name : nullptr;
}

WaitsFor waits_for(std::string_view name) {
    if (is_collective(name)) return WaitsFor::peers;
    return is_gate_kernel(name) ? WaitsFor::host : WaitsFor::nothing;
}

[[gnu::cold, gnu::noinline]] Ref note_first_use(HandleInfo& kernel) {
    const char* name = load(kernel.name);
    if (name == nullptr) return 0;
    store(kernel.scan_plan, plan_value_scan(name));
    store(kernel.pointer_plan, plan_pointers(name));
    store(kernel.waits_for, waits_for(name));
    const Ref ref = history_arena().text(name);
    set_recorded(kernel, ref);
    return ref;
}

// A CUfunction comes from a module, and a CUkernel from a library or from the runtime.
void define_kernel(const Call& call, Word handle, const char* name, Word image) {
    store(define_handle(handle, name, image).is_library_kernel, call.function().family().ends_with("GetKernel"));
}

}  // namespace

void on_register_fat_binary(Call& call) {
    call.forward();
    define_handle(call.result(), nullptr, fat_binary_in(call.argument<const void*>(0)));
}

void on_register_function(Call& call) {
    call.forward();
    // The name is a constant of the library that owns the host function, so it lives as long as that does.
    define_handle(call.argument(1), call.argument<const char*>(3), image_of(call.argument(0)));
}

void on_load_image(Call& call) {
    const bool loaded = call.forward();
    if (call.status() == status::invalid_value) return;  // the image may be no address at all
    call.facts().image = fat_binary_in(call.argument<const void*>(1));
    if (loaded) define_handle(*call.argument<Word*>(0), nullptr, call.facts().image);
}

void on_get_kernel_by_name(Call& call) {
    const bool found = call.forward();
    const char* name = keep_name(call.argument<const char*>(2));
    const Word image = image_of(call.argument(1));
    if (found) {
        define_kernel(call, *call.argument<Word*>(0), name, image);
    } else if (name != nullptr) {
        call.facts().kernel = history_arena().text(name);
        call.facts().image = image;
    }
}

void on_convert_handle(Call& call) {
    const bool converted = call.forward();
    HandleInfo* source = find_handle(call.argument(1));
    if (source == nullptr) return;
    if (!converted) {
        attribute_to_kernel(call.facts(), source);
    } else if (const Word result = *call.argument<Word*>(0); result != call.argument(1)) {
        define_kernel(call, result, load(source->name), load(source->image));
    }
}

HandleInfo* find_kernel(Word handle, Library library) {
    HandleInfo* info = find_handle(handle);
    if (info != nullptr && load(info->name) != nullptr) return info;
    // Not remembered by handle: the shim did not see it made, so it would not see it reused.
    return library == Library::driver && handle != 0 ? kernel_named(ask_driver_for_name(handle)) : nullptr;
}

[[gnu::noinline]] HandleInfo* kernel_named(const char* name) {
    const char* kept = keep_name(name);
    return kept != nullptr ? &find_or_define_handle(word_of(kept), kept) : nullptr;
}

Ref record_name(HandleInfo& kernel) {
    const Ref ref = recorded(kernel);
    return ref != 0 ? ref : note_first_use(kernel);
}

void attribute_to_kernel(CallFacts& facts, HandleInfo* kernel) {
    if (kernel == nullptr) return;
    facts.image = load(kernel->image);
    facts.kernel = record_name(*kernel);
}

}  // namespace cudiag::shim
