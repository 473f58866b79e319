// Built in, since services and tasks start with a clean environment. Reports go to files, because nobody
// reads a service's standard error.

// NOLINTBEGIN(*-identifier-naming, *-reserved-identifier, cert-dcl*)
#ifndef REPORTS
#define REPORTS "."
#endif

extern "C" const char* __asan_default_options() {
    // A small quarantine, or what is freed would count against tasks' and services' memory.
    return "log_path=" REPORTS "/address:quarantine_size_mb=16";
}

extern "C" const char* __ubsan_default_options() {
    return "log_path=" REPORTS "/undefined:print_stacktrace=1:print_summary=1";
}

extern "C" const char* __tsan_default_options() {
    return "log_path=" REPORTS "/thread:atexit_sleep_ms=0";
}
// NOLINTEND(*-identifier-naming, *-reserved-identifier, cert-dcl*)
