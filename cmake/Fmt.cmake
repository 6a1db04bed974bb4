# fmt as headers alone, for the shim. They serve any processor, so a cross build takes the host's.
find_path(CUDIAG_FMT_INCLUDE fmt/compile.h)
if(NOT CUDIAG_FMT_INCLUDE AND NOT CUDIAG_BUILD_CLI) # with the command, Libraries.cmake names all that is missing
    message(FATAL_ERROR "The shim cannot be built without fmt: install libfmt-dev, fmt-devel or conda-forge's fmt.")
endif()

add_library(fmt_headers INTERFACE)
target_include_directories(fmt_headers SYSTEM INTERFACE ${CUDIAG_FMT_INCLUDE})
