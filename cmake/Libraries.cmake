# Finds what the command is built from, and names all that is missing at once.
macro(require found name debian fedora conda)
    if(NOT ${found})
        list(APPEND missing ${name})
        string(APPEND missing_debian " ${debian}")
        string(APPEND missing_fedora " ${fedora}")
        string(APPEND missing_conda " ${conda}")
    endif()
endmacro()

find_package(Threads REQUIRED)
find_package(fmt QUIET)
find_package(nlohmann_json QUIET)
find_package(CLI11 QUIET)
find_package(ZLIB QUIET)
find_path(CUDIAG_TOML_INCLUDE toml++/toml.h)
find_path(CUDIAG_RAPIDJSON_INCLUDE rapidjson/encodedstream.h)
find_package(PkgConfig QUIET)
if(PKG_CONFIG_FOUND)
    pkg_check_modules(re2 QUIET IMPORTED_TARGET re2)
endif()

# Not by pkg-config: libdw.pc also asks for the development files of every compressor that libdw uses.
add_library(elfutils INTERFACE)
foreach(name IN ITEMS dw elf)
    find_path(CUDIAG_${name}_INCLUDE NAMES elfutils/lib${name}.h lib${name}.h)
    find_library(CUDIAG_${name}_LIBRARY ${name})
    if(CUDIAG_${name}_INCLUDE AND CUDIAG_${name}_LIBRARY)
        set(lib${name}_FOUND TRUE)
        target_include_directories(elfutils SYSTEM INTERFACE ${CUDIAG_${name}_INCLUDE})
        target_link_libraries(elfutils INTERFACE ${CUDIAG_${name}_LIBRARY})
    endif()
endforeach()

require(PKG_CONFIG_FOUND pkg-config pkg-config pkgconf-pkg-config pkg-config)
require(fmt_FOUND fmt libfmt-dev fmt-devel fmt)
require(nlohmann_json_FOUND nlohmann/json nlohmann-json3-dev json-devel nlohmann_json)
require(CLI11_FOUND CLI11 libcli11-dev cli11-devel cli11)
require(ZLIB_FOUND zlib zlib1g-dev zlib-devel zlib)
require(CUDIAG_TOML_INCLUDE toml++ libtomlplusplus-dev tomlplusplus-devel tomlplusplus)
require(CUDIAG_RAPIDJSON_INCLUDE RapidJSON rapidjson-dev rapidjson-devel rapidjson)
require(libdw_FOUND libdw libdw-dev elfutils-devel elfutils)
require(libelf_FOUND libelf libelf-dev elfutils-libelf-devel elfutils)
require(re2_FOUND RE2 libre2-dev re2-devel re2)
if(missing)
    list(JOIN missing ", " missing)
    message(FATAL_ERROR "cudiag cannot be built without: ${missing}. One of these installs what is missing:\n"
        "  sudo apt install${missing_debian}\n"
        "  sudo dnf install${missing_fedora}\n"
        "  conda install -c conda-forge${missing_conda}\n"
        "The release wheel and tarball need none of them; see docs/install.md.")
endif()

add_library(toml INTERFACE)
target_include_directories(toml SYSTEM INTERFACE ${CUDIAG_TOML_INCLUDE})

# RapidJSON's detector and converters. uchardet takes short UTF-8 for other encodings, and ICU is 35 MB.
add_library(unicode INTERFACE)
target_include_directories(unicode SYSTEM INTERFACE ${CUDIAG_RAPIDJSON_INCLUDE})

# Some releases of re2.pc force an older C++ standard on their users.
get_target_property(re2_options PkgConfig::re2 INTERFACE_COMPILE_OPTIONS)
if(re2_options)
    list(FILTER re2_options EXCLUDE REGEX "^-std=")
    set_target_properties(PkgConfig::re2 PROPERTIES INTERFACE_COMPILE_OPTIONS "${re2_options}")
endif()
