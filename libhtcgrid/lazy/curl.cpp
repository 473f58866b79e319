// Loads libcurl, with the thirty libraries that it needs, only when a command first calls it. Most never do.
// A function that is missing here is linked as usual, and then every command pays for loading libcurl.
#include <dlfcn.h>

#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <type_traits>

#include <curl/curl.h>

#include "libhtcgrid/system/program.hpp"

namespace {

template <class Function>
Function* load_function(Function& /*ours*/, const char* name) {
    static void* const library = ::dlopen("libcurl.so.4", RTLD_LAZY);
    void* const function = library == nullptr ? nullptr : ::dlsym(library, name);
    if (function != nullptr) return reinterpret_cast<Function*>(function);  // NOLINT(*-reinterpret-cast)
    static_cast<void>(std::fputs("htcgrid: this needs libcurl.so.4, which is not installed\n", stderr));
    std::_Exit(htcgrid::exit_bad_input);
}

using UrlToRead = std::conditional_t<LIBCURL_VERSION_NUM >= 0x080000, const CURLU, CURLU>;

}  // namespace

// NOLINTBEGIN(*-macro-usage, *-variadic-*, *-vararg, cert-dcl50-cpp, *-parameter-name,
// *-array-to-pointer-decay)
#define REAL(function) load_function(function, #function)

CURL* curl_easy_init() {
    return REAL(curl_easy_init)();
}
void curl_easy_cleanup(CURL* handle) {
    REAL(curl_easy_cleanup)(handle);
}
void curl_easy_reset(CURL* handle) {
    REAL(curl_easy_reset)(handle);
}
CURLcode curl_easy_perform(CURL* handle) {
    return REAL(curl_easy_perform)(handle);
}
const char* curl_easy_strerror(CURLcode code) {
    return REAL(curl_easy_strerror)(code);
}
curl_slist* curl_slist_append(curl_slist* list, const char* line) {
    return REAL(curl_slist_append)(list, line);
}
void curl_slist_free_all(curl_slist* list) {
    REAL(curl_slist_free_all)(list);
}
void curl_free(void* memory) {
    REAL(curl_free)(memory);
}
CURLU* curl_url() {
    return REAL(curl_url)();
}
void curl_url_cleanup(CURLU* url) {
    REAL(curl_url_cleanup)(url);
}
CURLUcode curl_url_set(CURLU* url, CURLUPart part, const char* text, unsigned flags) {
    return REAL(curl_url_set)(url, part, text, flags);
}
CURLUcode curl_url_get(UrlToRead* url, CURLUPart part, char** text, unsigned flags) {
    return REAL(curl_url_get)(url, part, text, flags);
}

CURLcode(curl_easy_getinfo)(CURL* handle, CURLINFO info, ...) {
    std::va_list rest;
    va_start(rest, info);
    const CURLcode code = REAL(curl_easy_getinfo)(handle, info, va_arg(rest, void*));
    va_end(rest);
    return code;
}

/// An option's number tells the type of its value.
CURLcode(curl_easy_setopt)(CURL* handle, CURLoption option, ...) {
    const auto set = REAL(curl_easy_setopt);
    std::va_list rest;
    va_start(rest, option);
    CURLcode code = CURLE_OK;
    if (option < CURLOPTTYPE_OBJECTPOINT) {
        code = set(handle, option, va_arg(rest, long));
    } else if (option >= CURLOPTTYPE_OFF_T && option < CURLOPTTYPE_BLOB) {
        code = set(handle, option, va_arg(rest, curl_off_t));
    } else {
        code = set(handle, option, va_arg(rest, void*));
    }
    va_end(rest);
    return code;
}
// NOLINTEND(*-macro-usage, *-variadic-*, *-vararg, cert-dcl50-cpp, *-parameter-name,
// *-array-to-pointer-decay)
