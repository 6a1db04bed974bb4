#include "sources/binary/symbol_index.hpp"

namespace cudiag {
namespace {

constexpr std::uint64_t stretch_size = 64 << 10;
constexpr std::uint64_t longer_than_a_stretch = ~std::uint64_t{0};

}  // namespace

void SymbolIndex::add(const Symbol& symbol) {
    by_stretch_[symbol.size > stretch_size ? longer_than_a_stretch : symbol.begin / stretch_size].push_back(symbol);
}

const char* SymbolIndex::name_at(std::uint64_t address) const {
    const Symbol* found = nullptr;
    for (const std::uint64_t stretch : {address / stretch_size, address / stretch_size - 1, longer_than_a_stretch}) {
        const auto symbols = by_stretch_.find(stretch);
        if (symbols == by_stretch_.end()) continue;
        for (const Symbol& symbol : symbols->second) {
            const bool holds_it = symbol.begin <= address && address - symbol.begin < symbol.size;
            if (holds_it && (found == nullptr || symbol.begin > found->begin)) found = &symbol;
        }
    }
    return found != nullptr ? found->name : nullptr;
}

}  // namespace cudiag
