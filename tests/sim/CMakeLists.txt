# Stand-ins for NVIDIA's libraries, in build/sim/lib under the real file names.
find_package(PkgConfig REQUIRED)
pkg_check_modules(codecs REQUIRED IMPORTED_TARGET libzstd liblz4)

set(CUDIAG_CUDA11_INCLUDE "" CACHE PATH "CUDA 11 headers, for a simulated libcudart.so.11.0")
set(CUDIAG_CUDA12_INCLUDE "" CACHE PATH "CUDA 12 headers, for a simulated libcudart.so.12")

set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/sim/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/sim/lib)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
include_directories(.)

# Exports only the API, with the soname as symbol version where NVIDIA does so.
function(sim_library target soname symbol_version)
    string(REGEX MATCH "^lib(.*)\\.so\\.(.*)$" _ ${soname})
    set(script ${CMAKE_CURRENT_BINARY_DIR}/${target}.map)
    file(CONFIGURE OUTPUT ${script} CONTENT "${symbol_version} { global: cu*; __cuda*; nccl*; nvml*; sim*; local: *; };")
    add_library(${target} SHARED ${ARGN})
    set_target_properties(${target} PROPERTIES OUTPUT_NAME ${CMAKE_MATCH_1} SUFFIX .so.${CMAKE_MATCH_2})
    target_link_options(${target} PRIVATE LINKER:--version-script=${script},-Bsymbolic,-z,defs)
    target_link_libraries(${target} PRIVATE cuda_headers dl pthread)
endfunction()

file(GLOB no_ops CONFIGURE_DEPENDS no_ops/*.txt)
add_custom_target(sim_tables)
function(add_fallbacks target library version)
    set(folder ${CMAKE_CURRENT_BINARY_DIR}/${target}_generated)
    add_custom_command(
        OUTPUT ${folder}/fallbacks.cpp ${folder}/statuses.inc
        COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/generate_library.py
                ${library} ${version} ${folder} ${CUDIAG_CUDA_INCLUDE}
        DEPENDS generate_library.py ${no_ops} ${PROJECT_SOURCE_DIR}/api/functions.tsv
        VERBATIM)
    target_sources(${target} PRIVATE ${folder}/fallbacks.cpp ${folder}/statuses.inc)
    add_custom_target(${target}_statuses DEPENDS ${folder}/statuses.inc)
    add_dependencies(sim_tables ${target}_statuses)
    target_include_directories(${target} PRIVATE ${folder})
    set_source_files_properties(${folder}/fallbacks.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()

file(GLOB driver_sources CONFIGURE_DEPENDS driver/*.cpp)
sim_library(sim_driver libcuda.so.1 "" ${driver_sources})
add_fallbacks(sim_driver driver -)
target_link_libraries(sim_driver PRIVATE PkgConfig::codecs)

file(GLOB runtime_sources CONFIGURE_DEPENDS runtime/*.cpp)

function(sim_runtime version headers)
    add_library(sim_runtime${version}_objects OBJECT ${runtime_sources})
    target_include_directories(sim_runtime${version}_objects SYSTEM PRIVATE ${headers})
    add_fallbacks(sim_runtime${version}_objects runtime ${version})
    sim_library(sim_runtime${version} libcudart.so.${version} libcudart.so.${version}
                $<TARGET_OBJECTS:sim_runtime${version}_objects>)
endfunction()

sim_runtime(13 ${CUDIAG_CUDA_INCLUDE})

# The variants have the same sources, which the linter need read only once.
set(CMAKE_EXPORT_COMPILE_COMMANDS OFF)
if(CUDIAG_CUDA12_INCLUDE)
    sim_runtime(12 ${CUDIAG_CUDA12_INCLUDE})
endif()
if(CUDIAG_CUDA11_INCLUDE)
    sim_runtime(11.0 ${CUDIAG_CUDA11_INCLUDE})
endif()

# One object, as an archive would let the weak fallbacks win. Its symbols are hidden, like the real one's.
add_library(sim_runtime_hidden OBJECT ${runtime_sources})
target_link_libraries(sim_runtime_hidden PRIVATE cuda_headers)
set_target_properties(sim_runtime_hidden PROPERTIES CXX_VISIBILITY_PRESET hidden)
add_fallbacks(sim_runtime_hidden runtime 13)
add_custom_command(
    OUTPUT static_runtime.o
    COMMAND ${CMAKE_LINKER} -r -o static_runtime.o $<TARGET_OBJECTS:sim_runtime_hidden>
    DEPENDS sim_runtime_hidden $<TARGET_OBJECTS:sim_runtime_hidden>
    COMMAND_EXPAND_LISTS VERBATIM)
add_library(sim_runtime_static STATIC static_runtime.o)
set_target_properties(sim_runtime_static PROPERTIES OUTPUT_NAME cudart_static LINKER_LANGUAGE CXX)

set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

file(GLOB cublas_sources CONFIGURE_DEPENDS libraries/cublas.cpp libraries/cublas_*.cpp)
foreach(version 12 13)
    sim_library(sim_cublas${version} libcublas.so.${version} libcublas.so.${version} ${cublas_sources})
    add_fallbacks(sim_cublas${version} cublas ${version})
    sim_library(sim_cublaslt${version} libcublasLt.so.${version} libcublasLt.so.${version} libraries/cublaslt.cpp)
    add_fallbacks(sim_cublaslt${version} cublaslt ${version})
endforeach()
set_target_properties(sim_cublas12 sim_cublaslt12 PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

sim_library(sim_nvml libnvidia-ml.so.1 "" libraries/nvml.cpp)
sim_library(sim_cupti libcupti.so.13 libcupti.so.13 libraries/cupti.cpp)

include(frameworks.cmake)
