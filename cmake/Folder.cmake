# Makes the calling folder the library NAME. Its files may include those of the folders that it USES, and no others:
# tests/scenarios/test_structure.py sees to that. The LIBRARIES are its own business.
function(cudiag_folder name)
    cmake_parse_arguments(PARSE_ARGV 1 folder "" "" "USES;LIBRARIES")
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
    list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
    add_library(${name} STATIC ${sources})
    target_link_libraries(${name} PUBLIC common ${folder_USES} PRIVATE ${folder_LIBRARIES})
    if(NOT CUDIAG_UNITY)
        target_precompile_headers(${name} REUSE_FROM precompiled)
    endif()
endfunction()

add_library(common INTERFACE)
target_include_directories(common INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_definitions(common INTERFACE CUDIAG_VERSION="${PROJECT_VERSION}")
target_link_libraries(common INTERFACE cudiag_include fmt::fmt PkgConfig::re2 Threads::Threads)

# Parsing these takes most of a small file's time.
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/precompiled.cpp CONTENT "")
add_library(precompiled OBJECT EXCLUDE_FROM_ALL ${PROJECT_BINARY_DIR}/precompiled.cpp)
set_target_properties(precompiled PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_link_libraries(precompiled PRIVATE common)
target_precompile_headers(precompiled PRIVATE
    <algorithm> <chrono> <filesystem> <functional> <map> <optional> <set> <span> <variant> <vector> <fmt/format.h>)
