// All the GPU code in a file. A fat binary's headers are never compressed, so no code need be unpacked.
#pragma once

#include <map>

#include "sources/binary/binary_file.hpp"
#include "support/system/terminal.hpp"

namespace cudiag {

// One source file's code, for each target that it was built for.
struct FatBinary {
    std::vector<std::string> images;  // sm_80 for a cubin, compute_90 for PTX; a target may come twice
    int ptx_version = 0;              // 87 for 8.7
    bool is_empty = false;            // no kernel is in it, as in the one that nvcc adds when it links
    std::uint64_t size = 0;           // in the file
};

// `address` is relative to where the file was loaded. The result is empty if the file is gone or was replaced, or if
// the image is no fat binary.
FatBinary fat_binary_at(const std::string& binary, std::uint64_t address);

// Reads an executable, a library, an object file, a static library, a fat binary, a cubin or PTX; the last two
// count as a fat binary of one image. Throws UserError for any other file, and for one that is cut or damaged.
std::vector<FatBinary> read_gpu_images(const BinaryFile& file);

// Opens one of `count` files, so that reading it moves the progress on.
BinaryFile open_in_scan(const std::string& path, std::size_t index, std::size_t count, Progress& progress);

// By target.
std::map<std::string, std::uint64_t> image_counts(const std::vector<FatBinary>& fat_binaries);

// Each target once: the cubins and then the PTX, in rising order.
std::vector<std::string> targets_of(const std::vector<FatBinary>& fat_binaries);

}  // namespace cudiag
