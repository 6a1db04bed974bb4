// Memory and events that processes share. A handle names a file in memory by its owner's descriptor.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>

#include "driver/blocks.hpp"
#include "driver/events.hpp"
#include "driver/streams.hpp"

using namespace sim;

namespace {

struct SharedFile {
    pid_t owner;
    int descriptor;
    ino_t inode;  // tells it from a later file with the same descriptor
    std::size_t size;
    int gpu;
};

struct Import {
    CUdeviceptr address;
    int users;
};

auto& exports = *new std::map<const void*, SharedFile>;  // by the pages here
auto& imports = *new std::map<std::pair<const Context*, ino_t>, Import>;

ino_t inode_of(int descriptor) {
    struct stat status {};
    return fstat(descriptor, &status) == 0 ? status.st_ino : 0;
}

std::byte* map_file(int descriptor, std::size_t size, void* replaced = nullptr) {
    const int flags = MAP_SHARED | (replaced != nullptr ? MAP_FIXED : 0);
    void* pages = mmap(replaced, size, PROT_READ | PROT_WRITE, flags, descriptor, 0);
    require(pages != MAP_FAILED, CUDA_ERROR_MAP_FAILED);
    return static_cast<std::byte*>(pages);
}

SharedFile new_file(const void* bytes, std::size_t size, const Device& device) {
    const int descriptor = memfd_create("simulated-gpu", MFD_CLOEXEC);
    require(descriptor >= 0 && ftruncate(descriptor, static_cast<off_t>(size)) == 0, CUDA_ERROR_OUT_OF_MEMORY);
    std::byte* pages = map_file(descriptor, size);
    std::memcpy(pages, bytes, size);
    munmap(pages, size);
    return {getpid(), descriptor, inode_of(descriptor), size, device.gpu.index};
}

void close_export(const void* pages) {
    if (const auto entry = exports.extract(pages)) close(entry.mapped().descriptor);
}

template <typename Handle>
Handle handle_for(const SharedFile& file) {
    Handle handle{};
    std::memcpy(handle.reserved, &file, sizeof file);
    return handle;
}

template <typename Handle>
SharedFile file_in(const Handle& handle) {
    SharedFile file{};
    std::memcpy(&file, handle.reserved, sizeof file);
    require(file.owner != getpid(), CUDA_ERROR_INVALID_CONTEXT, "A process cannot open its own handle");
    return file;
}

std::byte* open_file(const SharedFile& file) {
    const std::string path = "/proc/" + std::to_string(file.owner) + "/fd/" + std::to_string(file.descriptor);
    struct stat status {};
    require(stat(path.c_str(), &status) == 0 && status.st_ino == file.inode, CUDA_ERROR_INVALID_HANDLE);
    const int descriptor = open(path.c_str(), O_RDWR | O_CLOEXEC);
    require(descriptor >= 0, CUDA_ERROR_INVALID_HANDLE);
    std::byte* pages = map_file(descriptor, file.size);
    close(descriptor);
    return pages;
}

std::shared_ptr<SharedEvent> own_event_page(std::byte* page) {
    return {reinterpret_cast<SharedEvent*>(page), [](SharedEvent* unused) {
                close_export(unused);
                munmap(unused, sizeof *unused);
            }};
}

Device& device_for(const SharedFile& file) {
    auto& devices = machine().devices;
    const auto found = std::ranges::find(devices, file.gpu, [](const Device& device) { return device.gpu.index; });
    return found != devices.end() ? *found : *current_context().device;
}

}  // namespace

extern "C" {

CUresult cuIpcGetMemHandle(CUipcMemHandle* handle, CUdeviceptr address) {
    API({
        healthy_context();
        Block* block = block_holding(address);
        require(block != nullptr && block->kind == Block::plain, CUDA_ERROR_INVALID_VALUE);
        if (!exports.contains(block->backing)) {
            const SharedFile file = new_file(block->backing, block->size, *block->device);
            exports[map_file(file.descriptor, file.size, block->backing)] = file;
            block->on_release = [pages = block->backing] { close_export(pages); };
        }
        *handle = handle_for<CUipcMemHandle>(exports.at(block->backing));
    });
}

CUresult cuIpcOpenMemHandle(CUdeviceptr* address, CUipcMemHandle handle, unsigned) {
    API({
        Context& context = healthy_context();
        const SharedFile file = file_in(handle);
        const std::pair<const Context*, ino_t> key(&context, file.inode);
        if (!imports.contains(key)) {
            Block& block = add_block({Block::imported, file.size, &device_for(file), &context, 0, 0, open_file(file)});
            block.on_release = [key] { imports.erase(key); };
            imports[key] = {block.address};
        }
        ++imports.at(key).users;
        *address = imports.at(key).address;
    });
}

CUresult cuIpcCloseMemHandle(CUdeviceptr address) {
    API({
        synchronize(current_context());
        Block& block = block_at(address, {Block::imported});
        const auto import = std::ranges::find(imports, address, [](const auto& entry) { return entry.second.address; });
        if (--import->second.users == 0) release(block);
    });
}

CUresult cuIpcGetEventHandle(CUipcEventHandle* handle, CUevent event_handle) {
    API({
        Event& event = event_of(event_handle);
        require((event.flags & CU_EVENT_INTERPROCESS) != 0, CUDA_ERROR_INVALID_HANDLE);
        if (event.shared == nullptr) {
            const SharedEvent fresh{};
            const SharedFile file = new_file(&fresh, sizeof fresh, *event.context->device);
            event.shared = own_event_page(map_file(file.descriptor, file.size));
            exports[event.shared.get()] = file;
            // PyTorch records an event and only then asks for its handle.
            if (const Point recorded = event.point; !is_reached(recorded)) {
                Operation late = event.record_operation();
                late.after = {recorded};
                submit(std::make_shared<Stream>(Stream{event.context, false}), std::move(late));
            }
        }
        require(exports.contains(event.shared.get()), CUDA_ERROR_INVALID_HANDLE);
        *handle = handle_for<CUipcEventHandle>(exports.at(event.shared.get()));
    });
}

CUresult cuIpcOpenEventHandle(CUevent* event_handle, CUipcEventHandle handle) {
    API({
        const auto page = own_event_page(open_file(file_in(handle)));
        Event& event = new_event(CU_EVENT_INTERPROCESS | CU_EVENT_DISABLE_TIMING);
        event.shared = page;
        *event_handle = event.handle();
    });
}

#undef cuIpcOpenMemHandle
[[gnu::alias("cuIpcOpenMemHandle_v2")]] decltype(cuIpcOpenMemHandle_v2) cuIpcOpenMemHandle;
}
