#include "names/transfers.hpp"

#include <array>

namespace cudiag {

Transfer transfer_of(std::string_view function) {
    constexpr std::string_view in_stream = "Async";
    if (function.ends_with(in_stream)) function.remove_suffix(in_stream.size());
    if (function == "cudaMemcpy") return {{{"the destination", 0}, {"the source", 1}}, 2, 3};
    constexpr std::array<std::string_view, 4> by_sides{"cuMemcpy", "cuMemcpyHtoD", "cuMemcpyDtoH", "cuMemcpyDtoD"};
    for (unsigned sides = 0; sides < by_sides.size(); ++sides) {
        if (function == by_sides.at(sides))
            return {.pointers = {{"the destination", 0}, {"the source", 1}}, .size = 2, .on_gpu = sides};
    }
    if (function == "cudaMemcpy2D")
        return {.pointers = {{"the destination", 0}, {"the source", 2}}, .size = 4, .direction = 6, .height = 5};
    if (function == "cudaMemcpyToSymbol") return {.pointers = {{"the symbol", 0}}, .size = 2, .offset = 3};
    if (function == "cudaMemcpyFromSymbol") return {.pointers = {{"the symbol", 1}}, .size = 2, .offset = 3};
    if (function == "cudaMemPrefetch" || function == "cudaMemAdvise") return {{{"the pointer", 0}}, 1};
    if (function == "cudaMemcpyPeer") return {{{"the destination", 0}, {"the source", 2}}, 4};
    if (function == "cudaMemset" || function == "cuMemsetD8")
        return {.pointers = {{"the destination", 0}}, .size = 2, .on_gpu = 1};
    if (function == "cudaFree" || function == "cuMemFree" || function == "cudaFreeHost" || function == "cuMemFreeHost")
        return {.pointers = {{"the pointer", 0}}, .is_free = true};
    return {};
}

}  // namespace cudiag
