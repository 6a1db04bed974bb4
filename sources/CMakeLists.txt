cudiag_folder(sources USES support names LIBRARIES elfutils toml unicode ZLIB::ZLIB dl)
