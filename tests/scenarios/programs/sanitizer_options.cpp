// The options that a CUDA program gives ASan, in its own file or in a library.
extern "C" const char* __asan_default_options() {  // NOLINT: ASan's name
    return "protect_shadow_gap=0:exitcode=55";
}
