cudiag_folder(support)
target_link_libraries(support PUBLIC unicode)  # for text/letters.hpp
