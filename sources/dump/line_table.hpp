// A cubin's .debug_line, with NVIDIA's chains of inlined calls. Those count rows within one function's sequence, and
// libdw sorts the rows of all sequences together, so it is wrong as soon as a cubin has two kernels.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace cudiag {

struct SourceLine {
    std::string file;
    std::uint64_t file_size = 0;  // when it was compiled; 0 if the compiler did not say
    int line = 0;
    std::string inlined_function;  // mangled; empty for the line that is not inlined
};

struct LineTable {
    std::string program, strings;  // .debug_line and .debug_str
    // The address that the word at an offset of `program` stands for.
    std::function<std::uint64_t(std::uint64_t offset, std::uint64_t word)> relocated;
};

// The line of an instruction, then each line that it was inlined at. None if the table lacks it, or is damaged.
std::vector<SourceLine> lines_at(const LineTable& table, std::uint64_t address);

}  // namespace cudiag
