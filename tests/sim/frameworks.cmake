# What only the frameworks need.

sim_library(sim_cudnn libcudnn.so.9 libcudnn.so.9 libraries/cudnn.cpp libraries/cudnn_backend.cpp)
add_fallbacks(sim_cudnn cudnn 9)

# In a folder of its own, so that it stands in only on request.
file(GLOB nccl_sources CONFIGURE_DEPENDS nccl/*.cpp)
sim_library(sim_nccl libnccl.so.2 "" ${nccl_sources})
add_fallbacks(sim_nccl nccl -)
set_target_properties(sim_nccl PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/sim/nccl)

# The driver compiles numbers/ when it first meets a build of PyTorch, and again when these files have changed.
file(GLOB numbers_sources CONFIGURE_DEPENDS numbers/* backdoor.hpp)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${numbers_sources})
set(numbers_hash "")
foreach(source ${numbers_sources})
    file(SHA1 ${source} source_hash)
    string(SHA1 numbers_hash ${numbers_hash}${source_hash})
endforeach()
file(CONFIGURE OUTPUT sim_driver_generated/numbers_build.hpp CONTENT [[
#pragma once
constexpr const char* numbers_sources_hash = "${numbers_hash}";
constexpr const char* numbers_build_script = "${CMAKE_CURRENT_SOURCE_DIR}/numbers/build.sh";
constexpr const char* numbers_cuda_include = "${CUDIAG_CUDA_INCLUDE}";
constexpr const char* numbers_folder = "${PROJECT_BINARY_DIR}/sim/numbers";
]])
