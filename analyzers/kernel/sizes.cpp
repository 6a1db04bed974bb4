#include "analyzers/kernel/sizes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "analyzers/common/blas.hpp"
#include "analyzers/kernel/pointers.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

using record::MatrixLayout;
using Operands = std::array<MatrixLayout, 3>;

constexpr int by_columns = 0, by_rows = 1;  // cublasLtOrder_t

// Of a cudaDataType; 0 for one of less than a byte, or unknown.
std::int64_t size_of_type(std::int32_t type) {
    constexpr std::array<std::int8_t, 30> sizes{4, 8, 2, 1, 8, 16, 4, 2, 1, 2, 4,  8, 4,  8, 2,
                                                4, 0, 0, 0, 0, 2,  4, 2, 4, 8, 16, 8, 16, 1, 1};
    return type >= 0 && type < std::ssize(sizes) ? sizes.at(static_cast<std::size_t>(type)) : 0;
}

Operands operands_of(const Product& product) {
    if (product.function == "cublasLtMatmul") return product.call.layouts;
    BlasArguments given = blas_arguments(product.function, product.call.arguments);
    if (given.empty()) return {};
    static const std::map<char, int> lettered{{'S', 0}, {'D', 1}, {'H', 2}, {'C', 4}, {'Z', 5}};
    const char letter = product.function.at(std::string_view("cublas").size());
    const int usual_type = lettered.contains(letter) ? lettered.at(letter) : -1;
    const auto operand = [&](const std::string& name, std::int64_t rows, std::int64_t columns, std::int64_t leading,
                             bool is_transposed = false) {
        if (is_transposed) std::swap(rows, columns);
        return MatrixLayout{.rows = static_cast<std::uint64_t>(std::max<std::int64_t>(rows, 0)),
                            .columns = static_cast<std::uint64_t>(std::max<std::int64_t>(columns, 0)),
                            .leading = leading,
                            .stride = given["stride" + name],
                            .type = given.contains(name + "type") ? static_cast<int>(given[name + "type"]) : usual_type,
                            .batches = given.contains("batchCount") ? static_cast<int>(given["batchCount"]) : 1};
    };
    const std::int64_t m = given["m"], n = given["n"];
    if (given.contains("incx")) {
        const bool is_transposed = given["trans"] != 0;
        return {operand("A", m, n, given["lda"]), operand("x", 1, is_transposed ? m : n, given["incx"]),
                operand("y", 1, is_transposed ? n : m, given["incy"])};
    }
    return {operand("A", m, given["k"], given["lda"], given["transa"] != 0),
            operand("B", given["k"], n, given["ldb"], given["transb"] != 0), operand("C", m, n, given["ldc"])};
}

// From its first element to the end of its last; 0 if that is not known.
std::uint64_t bytes_spanned(const MatrixLayout& matrix) {
    const bool is_plain = (matrix.order == by_columns || matrix.order == by_rows) && matrix.holds_pointers == 0;
    if (!is_plain || matrix.batches < 1 || matrix.rows == 0 || matrix.columns == 0) return 0;
    if (matrix.leading < 0 || matrix.stride < 0) return 0;
    const auto real = [](auto number) { return static_cast<long double>(number); };  // which cannot overflow
    const long double lines = real(matrix.order == by_rows ? matrix.rows : matrix.columns);
    const long double length = real(matrix.order == by_rows ? matrix.columns : matrix.rows);
    const long double elements =
        real(matrix.batches - 1) * real(matrix.stride) + (lines - 1) * real(matrix.leading) + length;
    return static_cast<std::uint64_t>(std::min(elements * real(size_of_type(matrix.type)), real(INT64_MAX)));
}

// Mappings may adjoin, so their ends prove nothing.
bool has_known_end(const PointerArgument& pointer) {
    return pointer.allocation && pointer.allocation->kind != record::MemoryKind::mapped;
}

struct Count {
    std::string name;
    std::uint64_t value;
};

// What may be a number of elements: an integer argument, or the product of two.
std::vector<Count> counts_of(const Launch& launch) {
    constexpr std::size_t most = 16;
    std::vector<Count> counts;
    for (const ScalarArgument& scalar : launch.scalars | std::views::take(most)) {
        if (scalar.integer.value_or(0) < 2) continue;
        counts.push_back({scalar.name.empty() ? scalar.value : scalar.name + "=" + scalar.value,
                          static_cast<std::uint64_t>(scalar.integer.value_or(0))});
    }
    for (std::size_t first = 0, singles = counts.size(); first < singles; ++first) {
        for (std::size_t second = first + 1; second < singles; ++second)
            counts.push_back(
                {counts[first].name + " by " + counts[second].name, counts[first].value * counts[second].value});
    }
    return counts;
}

std::uint64_t volume(const std::array<std::uint32_t, 3>& extent) {
    return std::uint64_t{extent[0]} * extent[1] * extent[2];
}

}  // namespace

bool describe_product(Draft& draft, const Launch& launch) {
    if (!launch.product) return false;
    const Operands operands = operands_of(*launch.product);
    for (std::size_t index = 0; index < std::min(operands.size(), launch.pointers.size()); ++index) {
        const MatrixLayout& matrix = operands.at(index);
        const PointerArgument& pointer = launch.pointers[index];
        const std::uint64_t needed = bytes_spanned(matrix);
        if (!has_known_end(pointer) || needed <= bytes_ahead(pointer)) continue;
        name_pointer(draft, pointer).fact("needed_bytes", needed).fact("available_bytes", bytes_ahead(pointer));
        draft.fact("call", launch.product->function).set("rows", matrix.rows).set("columns", matrix.columns);
        draft.set("leading", matrix.leading).set("each", size_of_type(matrix.type));
        draft.summary("summary_product").evidence("operand");
        if (matrix.batches > 1) draft.set("batches", matrix.batches).set("stride", matrix.stride).evidence("batched");
        const auto element = static_cast<std::uint64_t>(size_of_type(matrix.type));
        draft.fix(needed == element * bytes_ahead(pointer) ? "fix_product_bytes" : "fix_product");
        return true;
    }
    return false;
}

void suggest_sizes(Draft& draft, const Launch& launch) {
    if (launch.declares_dynamic_shared && launch.shape.shared_bytes == 0) {
        draft.evidence("no_shared").fix("fix_shared");
        return;
    }
    std::vector<PointerArgument> buffers = launch.pointers;
    std::erase_if(buffers, [](const PointerArgument& one) {
        return !has_known_end(one) || one.allocation->is_segment || element_size(one) == 0;
    });
    if (buffers.empty()) return;
    const std::uint64_t in_block = volume(launch.shape.block), threads = volume(launch.shape.grid) * in_block;
    const auto is_rounded_up_from = [&](std::uint64_t count) { return count <= threads && threads - count < in_block; };
    const auto about = [&](const PointerArgument& buffer) -> Draft& {
        name_pointer(draft, buffer).set("ahead", bytes_ahead(buffer)).set("each", element_size(buffer));
        return draft.set("elements", elements_ahead(buffer)).set("threads", threads);
    };
    std::vector<Count> counts = counts_of(launch);
    const bool has_counts = !counts.empty();
    if (!has_counts) counts.push_back({fmt::format("{} threads", threads), threads});
    for (const PointerArgument& buffer : buffers) {
        const auto same = std::ranges::find(counts, bytes_ahead(buffer), &Count::value);
        // A buffer of one element is as likely to be a sum or a flag.
        if (same == counts.end() || element_size(buffer) == 1 || bytes_ahead(buffer) == element_size(buffer)) continue;
        about(buffer).set("count", same->name).set("value", same->value).evidence("maybe_bytes").fix("fix_bytes");
        return;
    }
    // These choose the grid and guard its end themselves.
    if (contains_any(launch.kernel.mangled, {"3cub", "6thrust", "6Kokkos", "4RAJA"})) return;
    const auto count = std::ranges::find_if(counts, is_rounded_up_from, &Count::value);
    for (const PointerArgument& buffer : buffers) {
        const std::uint64_t elements = elements_ahead(buffer);
        const bool may_hold_sums = elements == 1 || elements == volume(launch.shape.grid);
        if (!has_counts || count == counts.end() || elements >= count->value || may_hold_sums) continue;
        about(buffer).set("count", count->name).evidence("maybe_short");
        draft.fix(bytes_ahead(buffer) == sizeof(void*) ? "fix_sizeof" : "fix_short");
        return;
    }
    const PointerArgument& largest = *std::ranges::max_element(buffers, {}, elements_ahead);
    if (buffers.size() == launch.pointers.size() && elements_ahead(largest) < threads)
        about(largest).evidence("maybe_unguarded");
}

}  // namespace cudiag
