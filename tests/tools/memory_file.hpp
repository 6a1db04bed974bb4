// Bytes with a path, for readers that take only files.
#pragma once

#include <sys/mman.h>

#include <stdexcept>
#include <string>

#include "support/system/files.hpp"

namespace cudiag {

class MemoryFile {
public:
    explicit MemoryFile(std::string_view bytes) : file_(memfd_create("test", 0)) {
        if (!write_all(file_.get(), bytes)) throw std::runtime_error("cannot write a file in memory");
    }

    std::string path() const { return "/proc/self/fd/" + std::to_string(file_.get()); }

private:
    Descriptor file_;
};

}  // namespace cudiag
