// Tensors of the GPU, as the CPU's operations can use them.
#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/core/ivalue.h>
#include <ATen/ops/from_blob.h>

#include "backdoor.hpp"

namespace sim::numbers {

inline const Backdoor* driver;

using Values = std::vector<c10::IValue>;

template <typename Visit>
void for_each_tensor(const c10::IValue& value, const Visit& visit) {
    if (value.isTensor() && value.toTensor().defined()) visit(value.toTensor());
    if (!value.isList()) return;
    for (const c10::IValue& element : value.toListRef()) for_each_tensor(element, visit);
}

using Change = std::function<at::Tensor(const at::Tensor&)>;

inline c10::IValue with_tensors_changed(const c10::IValue& value, const Change& change) {
    if (value.isTensor() && value.toTensor().defined()) return change(value.toTensor());
    if (!value.isList()) return value;
    c10::impl::GenericList list(value.toList().elementType());
    for (const c10::IValue& element : value.toListRef()) list.push_back(with_tensors_changed(element, change));
    return list;
}

inline Values with_tensors_changed(const Values& values, const Change& change) {
    Values changed;
    for (const c10::IValue& value : values) changed.push_back(with_tensors_changed(value, change));
    return changed;
}

// Not sparse, fake, batched or a subclass that dispatches by itself: those come down to plain ones, if to any.
inline bool is_plain(const at::Tensor& tensor) {
    using Key = c10::DispatchKey;
    constexpr c10::DispatchKeySet special({Key::Python, Key::Functionalize, Key::FuncTorchBatched, Key::Batched,
                                           Key::FuncTorchGradWrapper, Key::ZeroTensor});
    const c10::DispatchKeySet keys = tensor.key_set();
    return (keys.has(Key::CUDA) || keys.has(Key::CPU)) && !keys.has_any(special) && tensor.has_storage();
}

inline std::uintptr_t address_of(const at::Tensor& tensor) {
    return reinterpret_cast<std::uintptr_t>(tensor.const_data_ptr());
}

// From its first byte to its last.
inline std::size_t extent_of(const at::Tensor& tensor) {
    std::int64_t last = 0;
    for (std::int64_t dim = 0; dim < tensor.dim(); ++dim) last += (tensor.size(dim) - 1) * tensor.stride(dim);
    return tensor.numel() == 0 ? 0 : static_cast<std::size_t>((last + 1) * tensor.element_size());
}

inline at::Tensor laid_over(void* bytes, const at::Tensor& model) {
    at::Tensor tensor = at::from_blob(bytes, model.sizes(), model.strides(), at::TensorOptions(model.dtype()));
    tensor._set_conj(model.is_conj());
    tensor._set_neg(model.is_neg());
    return tensor;
}

// What must be kept of an argument: the place of a GPU's tensor, which then holds none of its memory, or a copy of
// the CPU's. A place looks like a tensor of the CPU, but must not be read.
inline at::Tensor snapshot_of(const at::Tensor& tensor) {
    if (tensor.is_cuda()) return laid_over(reinterpret_cast<void*>(address_of(tensor)), tensor);
    at::Tensor copy = tensor.clone();
    if (tensor.unsafeGetTensorImpl()->is_wrapped_number()) copy.unsafeGetTensorImpl()->set_wrapped_number(true);
    return copy;
}

inline bool is_place(const at::Tensor& snapshot) { return !snapshot.storage().resizable() && snapshot.numel() > 0; }

// The simulated memory itself.
inline at::Tensor contents_of(const at::Tensor& snapshot) {
    if (!is_place(snapshot)) return snapshot;
    std::byte* bytes = driver->bytes(address_of(snapshot), extent_of(snapshot));
    TORCH_CHECK(bytes != nullptr, "the tensor is not within one allocation");
    return laid_over(bytes, snapshot);
}

// Whether `test(address, size)` holds for each gapless piece of a place. False if there are too many to try.
template <typename Test>
bool for_all_pieces(const at::Tensor& place, Test test) {
    constexpr std::int64_t most_pieces = 1 << 16;
    std::vector<std::pair<std::int64_t, std::int64_t>> axes;  // stride in bytes, and size
    for (std::int64_t dim = 0; dim < place.dim(); ++dim) {
        if (place.size(dim) > 1 && place.stride(dim) > 0)
            axes.emplace_back(place.stride(dim) * place.element_size(), place.size(dim));
    }
    std::ranges::sort(axes);
    std::int64_t length = place.element_size();
    for (; !axes.empty() && axes.front().first == length; axes.erase(axes.begin())) length *= axes.front().second;
    std::int64_t pieces = 1;
    for (const auto& axis : axes) pieces *= axis.second;
    if (pieces > most_pieces) return false;
    for (std::int64_t piece = 0; piece < pieces; ++piece) {
        std::uintptr_t address = address_of(place);
        std::int64_t rest = piece;
        for (const auto& [stride, size] : axes) {
            address += static_cast<std::uintptr_t>(rest % size * stride);
            rest /= size;
        }
        if (!test(address, static_cast<std::size_t>(length))) return false;
    }
    return true;
}

inline bool is_trusted(const at::Tensor& snapshot) {
    const auto test = [](std::uintptr_t address, std::size_t size) { return driver->is_trusted(address, size); };
    return !is_place(snapshot) || test(address_of(snapshot), extent_of(snapshot)) || for_all_pieces(snapshot, test);
}

inline void distrust(const at::Tensor& place) { driver->set_trust(address_of(place), extent_of(place), false); }

inline void trust(const at::Tensor& place) {
    for_all_pieces(place, [](std::uintptr_t address, std::size_t size) {
        driver->set_trust(address, size, true);
        return true;
    });
}

}  // namespace sim::numbers
