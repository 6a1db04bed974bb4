cudiag_folder(cli USES support names sources analyzers report LIBRARIES CLI11::CLI11)

add_executable(cudiag main.cpp)
target_link_libraries(cudiag PRIVATE cli CLI11::CLI11)
install(TARGETS cudiag RUNTIME DESTINATION bin)
# CLI11 is slow to optimise, and reads the arguments only once.
target_compile_options(cudiag PRIVATE -O1)
