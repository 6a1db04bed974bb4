// From an address in an ELF file to functions, files and lines.
#pragma once

#include <cstdint>
#include <map>
#include <memory>

#include "cudiag/evidence/site.hpp"
#include "sources/binary/declared_types.hpp"

namespace cudiag {

class Symbolizer {
public:
    Symbolizer();
    ~Symbolizer();

    // `address` is relative to where the file was loaded. Inlined calls give several frames, innermost first.
    const std::vector<Frame>& frames_at(const std::string& binary, std::uint64_t address);

    // Those of the function that is number `frame` of frames_at(). None without debug information.
    std::vector<DeclaredParameter> parameters_at(const std::string& binary, std::uint64_t address, std::size_t frame);

    struct Variable {
        std::string symbol;  // empty if no variable is known to hold the address
        std::uint64_t bytes_ahead = 0;
    };
    Variable variable_at(const std::string& binary, std::uint64_t address);

private:
    class Binary;
    Binary& open(const std::string& binary);

    std::map<std::string, std::unique_ptr<Binary>> binaries_;
};

}  // namespace cudiag
