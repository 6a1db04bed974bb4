#include "arguments/pointers.hpp"

#include <bit>

#include "arguments/parameters.hpp"
#include "arguments/signature.hpp"
#include "record/writer.hpp"

namespace cudiag::shim {
namespace {

constexpr std::size_t most_pointers = std::tuple_size_v<decltype(record::LaunchArguments::pointers)>;

struct Product {
    std::string_view ending;
    std::array<std::uint8_t, 3> operands;  // the positions of A, B and C
};

constexpr auto products = std::to_array<Product>({
    {"gemm", {7, 9, 12}},
    {"gemmEx", {7, 10, 14}},
    {"GemmEx", {7, 10, 14}},
    {"gemmStridedBatched", {7, 10, 14}},
    {"GemmStridedBatchedEx", {7, 11, 16}},
    {"gemv", {5, 7, 10}},
    {"LtMatmul", {3, 5, 10}},
});

// The names of the legacy interface, which takes no handle, have no version.
const Product* product_of(const Function& function) {
    const std::string_view family = function.family();
    const bool is_legacy = family == function.name() && family.size() == std::strlen("cublasSgemm");
    const auto* product =
        std::ranges::find_if(products, [&](const Product& one) { return family.ends_with(one.ending); });
    return product != products.end() && !is_legacy ? product : nullptr;
}

}  // namespace

std::uint16_t plan_pointers(const char* mangled_name) {
    if (std::strchr(mangled_name, 'P') == nullptr) return 0;
    const Signature signature(mangled_name);
    const auto types = signature.parameters();
    std::uint16_t plan = 0;
    for (std::size_t index = 0; index < std::min<std::size_t>(types.size(), 16); ++index) {
        const bool has_room = static_cast<std::size_t>(std::popcount(plan)) < most_pointers;
        if (has_room && is_pointer_type(types[index])) plan |= static_cast<std::uint16_t>(1U << index);
    }
    return plan;
}

[[gnu::noinline]] void keep_arguments(const record::Launch& launch, Word number, std::uint16_t plan,
                                      void* const* arguments, std::string_view message) {
    record::Record& record = the_record();
    record::LaunchArguments& kept = record.arguments[static_cast<std::size_t>(&launch - record.launches.data())];
    const Call* library = launch.work == record::Work::kernel ? library_call : nullptr;
    const Product* product = library != nullptr ? product_of(library->function()) : nullptr;
    store(kept.launch, 0);
    kept.parameters = product == nullptr && arguments != nullptr ? plan : 0;
    std::uint8_t count = 0;
    for (unsigned left = kept.parameters; left != 0; left &= left - 1)
        kept.pointers[count++] = read_as<Word>(arguments[std::countr_zero(left)]);
    if (product != nullptr) {
        for (const std::uint8_t position : product->operands) kept.pointers[count++] = library->argument(position);
        keep_product(launch, number, *library);
    }
    kept.pointer_count = count;
    kept.message = message.empty() ? 0 : history_arena().text(message);
    kept.memory_events = load(record.memory.events);
    store(kept.launch, number);
}

}  // namespace cudiag::shim
