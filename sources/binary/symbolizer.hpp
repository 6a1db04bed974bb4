// From an address in an ELF file to functions, files and lines.
#pragma once

#include <cstdint>
#include <map>
#include <memory>

#include "cudiag/evidence/site.hpp"

namespace cudiag {

class Symbolizer {
public:
    Symbolizer();
    ~Symbolizer();

    // `address` is relative to where the file was loaded. Inlined calls give several frames, innermost first.
    const std::vector<Frame>& frames_at(const std::string& binary, std::uint64_t address);

private:
    class Binary;
    std::map<std::string, std::unique_ptr<Binary>> binaries_;
};

}  // namespace cudiag
