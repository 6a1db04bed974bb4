include(${PROJECT_SOURCE_DIR}/cmake/Fmt.cmake)

set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
set(tables names.inc functions.inc exports.inc versions.inc stubs.inc counts.h versions.map)
list(TRANSFORM tables PREPEND ${generated}/)
add_custom_command(
    OUTPUT ${tables}
    COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/calls/generate_tables.py
        ${PROJECT_SOURCE_DIR}/api/functions.tsv ${generated}
    DEPENDS calls/generate_tables.py ${PROJECT_SOURCE_DIR}/api/functions.tsv
    VERBATIM)
add_custom_target(shim_tables DEPENDS ${tables})

set(trampoline ${CMAKE_CURRENT_SOURCE_DIR}/hooks/trampoline_${CMAKE_SYSTEM_PROCESSOR}.S)
if(NOT EXISTS ${trampoline})
    message(FATAL_ERROR "The shim runs on x86_64 and aarch64, not on ${CMAKE_SYSTEM_PROCESSOR}")
endif()

set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
include_directories(. ${generated})
link_libraries(cudiag_include cuda_headers fmt_headers)
# A preloaded library's thread-local variables are in place at start, so reaching them needs no call.
add_compile_options(-ftls-model=initial-exec
    "$<$<COMPILE_LANGUAGE:CXX>:-fno-exceptions;-fno-rtti;-fno-threadsafe-statics;-fasynchronous-unwind-tables>")
# A launch passes through many small functions in many files.
if(NOT CUDIAG_SANITIZE)
    add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-flto>")
    add_link_options(-flto $<$<CXX_COMPILER_ID:GNU>:-flto-partition=one>)
endif()
# A sanitizer calls into these files before it is ready itself.
set_source_files_properties(loader/dynamic_object.cpp loader/sanitizers.cpp
    PROPERTIES COMPILE_OPTIONS "-fno-sanitize=all;-fno-builtin")

add_library(shim SHARED entry.cpp)

# Makes FOLDER the target shim_FOLDER. Its files may include those of the folders that it uses, which stand above it here.
function(shim_layer folder)
    cmake_parse_arguments(PARSE_ARGV 1 layer "" "" USES)
    list(TRANSFORM layer_USES PREPEND shim_)
    file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
    add_library(shim_${folder} OBJECT ${sources})
    add_dependencies(shim_${folder} shim_tables)
    target_link_libraries(shim_${folder} PRIVATE ${layer_USES})
    target_link_libraries(shim PRIVATE shim_${folder})
endfunction()

shim_layer(base)
shim_layer(loader USES base)
shim_layer(record USES base)
shim_layer(calls USES base)
shim_layer(cpython USES base loader record)
shim_layer(stacks USES base loader record cpython)
shim_layer(arguments USES base record calls)
shim_layer(frameworks USES base loader record cpython arguments)
shim_layer(companion USES base loader record cpython arguments frameworks)
shim_layer(process USES base loader record cpython stacks frameworks companion)
shim_layer(driver USES base loader record calls arguments frameworks)
shim_layer(streams USES base record calls arguments process driver)
shim_layer(memory USES base record calls stacks companion process driver streams)
shim_layer(graphs USES base record calls stacks arguments driver streams memory)
shim_layer(devices USES base record calls stacks driver streams memory)
shim_layer(launches USES base record calls cpython stacks arguments frameworks driver streams graphs devices)
shim_layer(failures USES base loader record calls cpython stacks frameworks companion process driver streams memory graphs devices)
shim_layer(nccl USES loader record calls stacks process driver streams failures)
shim_layer(hooks USES base loader calls stacks arguments driver streams memory graphs devices launches failures nccl)
target_sources(shim_hooks PRIVATE ${trampoline})

file(GLOB companion CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/python/companion/*.py)
cudiag_embed_each(shim_companion companion ${companion})

set_target_properties(shim PROPERTIES OUTPUT_NAME cudiag)
target_link_libraries(shim PRIVATE dl pthread)
target_link_options(shim PRIVATE -static-libstdc++ -static-libgcc
    LINKER:--version-script=${generated}/versions.map,--exclude-libs,ALL,--as-needed,-z,nodelete,-z,defs)

add_library(relay_hooks SHARED relay_hooks.cpp loader/dynamic_object.cpp)
set_target_properties(relay_hooks PROPERTIES OUTPUT_NAME cudiag-relay)
target_link_options(relay_hooks PRIVATE -static-libstdc++ -static-libgcc LINKER:--exclude-libs,ALL,--as-needed,-z,defs)
add_dependencies(shim relay_hooks)
install(TARGETS shim relay_hooks LIBRARY DESTINATION lib)
