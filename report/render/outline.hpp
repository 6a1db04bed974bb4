// A report as headings and blocks of plain text, which Markdown and HTML then dress.
#pragma once

#include "cudiag/report.hpp"

namespace cudiag {

struct Block {
    std::string fold_title;  // empty for a block that is always shown
    std::string text;        // printable lines
};

struct Section {
    std::string heading;
    std::vector<Block> blocks;
};

struct Outline {
    std::string title;
    std::vector<Section> diagnosis, processes;
    std::string footer = "Written by cudiag " CUDIAG_VERSION
                         ", which masked secrets and replaced home folders, user names and host names.";
};

// Takes what for_posting() gives.
Outline outline_of(const Report& report);

}  // namespace cudiag
