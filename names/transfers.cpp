#include "names/transfers.hpp"

namespace cudiag {

Transfer transfer_of(std::string_view function) {
    constexpr std::string_view in_stream = "Async";
    if (function.ends_with(in_stream)) function.remove_suffix(in_stream.size());
    if (function == "cudaMemcpy") return {{{"the destination", 0}, {"the source", 1}}, 2, 3};
    if (function == "cuMemcpy" || function == "cuMemcpyHtoD" || function == "cuMemcpyDtoH" ||
        function == "cuMemcpyDtoD")
        return {{{"the destination", 0}, {"the source", 1}}, 2};
    if (function == "cudaMemcpyPeer") return {{{"the destination", 0}, {"the source", 2}}, 4};
    if (function == "cudaMemset" || function == "cuMemsetD8") return {{{"the destination", 0}}, 2};
    if (function == "cudaFree" || function == "cuMemFree" || function == "cudaFreeHost" || function == "cuMemFreeHost")
        return {.pointers = {{"the pointer", 0}}, .is_free = true};
    return {};
}

}  // namespace cudiag
