// Wrappers for libcurl, used by everything that makes HTTP requests.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include <curl/curl.h>

#include "libhtcgrid/auth/user_files.hpp"
#include "libhtcgrid/base/crypto.hpp"

namespace htcgrid::api {

/// The functions of libcurl that a handle needs. They are loaded when first used, because loading libcurl and
/// its thirty libraries would add a third to the time of a command that reaches its gateway by a socket.
struct CurlFunctions {
    decltype(&curl_easy_init) init;
    decltype(&curl_easy_cleanup) cleanup;
    decltype(&curl_easy_reset) reset;
    decltype(&curl_easy_setopt) set_option;
    decltype(&curl_easy_getinfo) get_info;
    decltype(&curl_easy_perform) perform;
    decltype(&curl_easy_strerror) describe_code;
    decltype(&curl_slist_append) append_line;
    decltype(&curl_slist_free_all) free_lines;
};

/// A libcurl handle, which runs one transfer at a time. It speaks only HTTP and HTTPS, with TLS 1.2 or later.
class Curl {
public:
    Curl();
    Curl(const Curl&) = delete;
    Curl& operator=(const Curl&) = delete;
    ~Curl() = default;

    [[nodiscard]] CURL* get() const { return handle_.get(); }

    /// Forgets the last transfer's options, and keeps its connection.
    void reset_for(const std::string& url);

    void set(CURLoption option, auto value) const { library_.set_option(get(), option, value); }
    void get_info(CURLINFO what, auto* value) const { library_.get_info(get(), what, value); }
    void set_headers(const std::vector<std::string>& lines);
    /// The bytes must outlive the transfer.
    void set_body(std::string_view body) const;
    /// The CAs in the directory are trusted beside the system's.
    void use_grid_files(const std::optional<auth::CredentialFiles>& credential,
                        const std::optional<fs::path>& ca_directory) const;

    [[nodiscard]] CURLcode perform() const { return library_.perform(get()); }
    [[nodiscard]] long status() const;
    /// The error message for a transfer that ended with this code.
    [[nodiscard]] std::string cause(CURLcode code) const;

private:
    const CurlFunctions& library_;
    std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> handle_{library_.init(), library_.cleanup};
    std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers_{nullptr, library_.free_lines};
    std::array<char, CURL_ERROR_SIZE> error_{};
};

}  // namespace htcgrid::api
