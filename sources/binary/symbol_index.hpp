// Finds the symbol at an address, without the time that a sort of all PyTorch's symbols would take.
#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

namespace cudiag {

class SymbolIndex {
public:
    struct Symbol {
        std::uint64_t begin, size;
        const char* name;
    };

    void add(const Symbol& symbol);

    // Of several, the one that begins last. Null if there is none.
    const char* name_at(std::uint64_t address) const;

private:
    std::unordered_map<std::uint64_t, std::vector<Symbol>> by_stretch_;
};

}  // namespace cudiag
