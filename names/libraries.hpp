// What the file names of NVIDIA's libraries say. Each takes a name or a path.
#pragma once

#include <string>

namespace cudiag {

// libcublas for libcublas.so.12, and for a wheel's private libcublas-0a1b2c3d.so.12.
std::string library_stem(std::string_view path);

// The number after ".so.", else 0.
int library_major(std::string_view path);

bool is_cuda_library(std::string_view path);

// These come with the driver, not with a toolkit or a wheel.
bool is_driver_library(std::string_view path);

bool is_stub(std::string_view path);

// Libraries that must be of one release share a name here: cuBLAS, cuDNN. Others have none.
std::string library_family(std::string_view path);

// Also those that no program needs in order to start: plug-ins, and TensorRT.
bool is_nvidia_library(std::string_view path);

// The folder of the installed Python package that holds `path`; empty if none does.
std::string package_folder(const std::string& path);

}  // namespace cudiag
