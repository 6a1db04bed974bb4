set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
set(tables names.inc functions.inc exports.inc versions.inc stubs.inc counts.h versions.map)
list(TRANSFORM tables PREPEND ${generated}/)
add_custom_command(
    OUTPUT ${tables}
    COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/hooks/generate_hooks.py
            ${PROJECT_SOURCE_DIR}/api/functions.tsv ${generated}
    DEPENDS hooks/generate_hooks.py ${PROJECT_SOURCE_DIR}/api/functions.tsv
    VERBATIM)

set(trampoline ${CMAKE_CURRENT_SOURCE_DIR}/hooks/trampoline_${CMAKE_SYSTEM_PROCESSOR}.S)
if(NOT EXISTS ${trampoline})
    message(FATAL_ERROR "The shim runs on x86_64 and aarch64, not on ${CMAKE_SYSTEM_PROCESSOR}")
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(shim SHARED ${sources} ${trampoline} ${tables})
set_target_properties(shim PROPERTIES OUTPUT_NAME cudiag CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
target_include_directories(shim PRIVATE . ${generated})
# A preloaded library's thread-local variables are in place at start, so reaching them needs no call.
target_compile_options(shim PRIVATE -ftls-model=initial-exec
    "$<$<COMPILE_LANGUAGE:CXX>:-fno-exceptions;-fno-rtti;-fno-threadsafe-statics;-fasynchronous-unwind-tables>")
target_link_libraries(shim PRIVATE cudiag_include cuda_headers dl pthread)
target_link_options(shim PRIVATE -static-libstdc++ -static-libgcc
    LINKER:--version-script=${generated}/versions.map,--exclude-libs,ALL,--as-needed,-z,nodelete,-z,defs)

# A launch passes through many small functions in many files.
if(NOT CUDIAG_SANITIZE)
    target_compile_options(shim PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:-flto>")
    target_link_options(shim PRIVATE -flto $<$<CXX_COMPILER_ID:GNU>:-flto-partition=one>)
endif()

# A sanitizer calls dlsym(), and so this file, before it is ready itself.
set_source_files_properties(hooks/dynamic_object.cpp PROPERTIES COMPILE_OPTIONS "-fno-sanitize=all;-fno-builtin")

install(TARGETS shim LIBRARY DESTINATION lib)
