#include "arguments/parameters.hpp"

#include "arguments/matrix_layouts.hpp"
#include "arguments/signature.hpp"
#include "record/writer.hpp"

namespace cudiag::shim {
namespace {

using record::Parameters;

// By thread too, so that no counter is fought over.
constinit HashIndex<2048> launch_counts;

Word count_launch(const record::Launch& launch) {
    const Word place = mix(mix(process_generation, launch.site.native), launch.site.python);
    const Word key = mix(place, Word{launch.kernel} << 32 | launch.thread);
    launch_counts.insert(key, launch_counts.find(key) + 1);
    return launch_counts.find(key);
}

template <typename Fill>
void keep(const record::Launch& launch, Word number, Fill fill) {
    auto& ring = the_record().parameters;
    Parameters& slot = ring[number % ring.size()];
    const Word nth = count_launch(launch);
    // Another thread's launch may have the same slot, a whole ring earlier or later.
    if (std::atomic_ref(slot.launch).exchange(Parameters::being_written) == Parameters::being_written) return;
    slot.nth = nth;
    slot.sizes = slot.product = 0;
    fill(slot);
    store(slot.launch, number);
}

}  // namespace

ParameterSizes sizes_by_name(const char* name) {
    const Signature signature(name);
    if (!signature.lists_parameters()) return {};
    ParameterSizes sizes{.is_counted = true};
    for (const std::string_view type : signature.parameters()) {
        std::uint16_t& size = sizes.items[sizes.count++].size;
        if (const ScalarType* scalar = scalar_type(type)) size = scalar->size;
        if (is_pointer_type(type)) size = sizeof(Word);
    }
    return sizes;
}

// Pointers and numbers come first, and then as much of each struct as there is room for.
Ref record_sizes(ParameterSizes& sizes) {
    if (!sizes.is_counted) return 0;
    std::size_t room = sizeof(record::ParameterBytes);
    for (const bool is_large : {false, true}) {
        for (record::ParameterSize& one : sizes.all()) {
            if ((one.size > sizeof(Word)) != is_large) continue;
            one.kept = one.size <= room ? one.size : static_cast<std::uint16_t>(room / sizeof(Word) * sizeof(Word));
            room -= one.kept;
        }
    }
    return history_arena().intern(sizes.items.data(), sizes.all().size_bytes());
}

std::span<char> pack_parameters(Ref sizes, void* const* arguments, record::ParameterBytes& bytes) {
    char* end = bytes.data();
    for (const record::ParameterSize& one : history_arena().list<record::ParameterSize>(sizes)) {
        if (one.kept == 0) {
            ++arguments;
        } else if (const void* given = *arguments++) {
            std::memcpy(end, given, one.kept);
        } else {
            std::memset(end, 0, one.kept);
        }
        end += one.kept;
    }
    return {bytes.data(), end};
}

[[gnu::noinline]] void keep_parameters(const record::Launch& launch, Word number, Ref sizes, void* const* arguments) {
    keep(launch, number, [&](Parameters& slot) {
        if (arguments == nullptr) return;
        slot.sizes = sizes;
        pack_parameters(sizes, arguments, slot.bytes);
    });
}

void keep_product(const record::Launch& launch, Word number, const Call& product) {
    record::ProductCall call{};
    for (std::size_t index = 0; index < std::min(product.argument_words(), call.arguments.size()); ++index)
        call.arguments[index] = product.argument(index);
    if (product.library() == Library::cublaslt)
        call.layouts = {layout_of(call.arguments[4]), layout_of(call.arguments[6]), layout_of(call.arguments[11])};
    keep(launch, number, [&](Parameters& slot) {
        slot.product = history_arena().text(product.function().name());
        std::memcpy(slot.bytes.data(), &call, sizeof call);
    });
}

}  // namespace cudiag::shim
