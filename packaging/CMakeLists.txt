# What an installation holds beside the binaries. The build folder has the same layout, so all of it works there.
set(share ${PROJECT_BINARY_DIR}/share)

# generate(FILE ARGUMENT...): what `cudiag ARGUMENT...` prints.
function(generate file)
    cmake_path(GET file PARENT_PATH folder)
    add_custom_command(
        OUTPUT ${share}/${file}
        COMMAND ${CMAKE_COMMAND} -E make_directory ${share}/${folder}
        COMMAND cudiag ${ARGN} > ${share}/${file}
        DEPENDS cudiag
        VERBATIM)
    target_sources(manuals PRIVATE ${share}/${file})
    install(FILES ${share}/${file} DESTINATION share/${folder})
endfunction()

add_custom_target(manuals ALL)
generate(man/man1/cudiag.1 man-page)
generate(bash-completion/completions/cudiag completion bash)
generate(zsh/site-functions/_cudiag completion zsh)

# The Jupyter kernel imports this copy, so its Python need not be the one that cudiag was installed into.
file(GLOB modules CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/python/cudiag/*.py)
foreach(module IN LISTS modules)
    cmake_path(GET module FILENAME name)
    configure_file(${module} ${share}/cudiag/python/cudiag/${name} COPYONLY)
endforeach()
install(FILES ${modules} DESTINATION share/cudiag/python/cudiag)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION share/doc/cudiag)

if(SKBUILD)
    # `pip install --target` drops a wheel's lib/.
    install(TARGETS shim relay_hooks LIBRARY DESTINATION libexec)
else()
    install(SCRIPT RegisterShim.cmake)
endif()

if(CUDIAG_RELEASE_TOOLCHAIN)
    target_link_options(cudiag PRIVATE -static-libstdc++ LINKER:--exclude-libs,ALL,--as-needed)
    install(CODE "execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND [[${Python3_EXECUTABLE}]]
        [[${CMAKE_CURRENT_SOURCE_DIR}/bundle.py]] [[${CUDIAG_RELEASE_TOOLCHAIN}]] \"\${CMAKE_INSTALL_PREFIX}\"
        [[${SKBUILD_METADATA_DIR}/licenses]])")
else()
    # Libraries from a conda environment or a cluster's module must be found again later.
    set_target_properties(cudiag PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
endif()
