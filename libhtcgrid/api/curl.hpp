// Wrappers for libcurl, used by everything that makes HTTP requests.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <curl/curl.h>

#include "libhtcgrid/identity/user_files.hpp"
#include "libhtcgrid/system/crypto.hpp"
#include "libhtcgrid/system/network.hpp"

namespace htcgrid::api {

using HeaderList = Owned<curl_slist, curl_slist_free_all>;

[[nodiscard]] HeaderList make_header_list(const std::vector<std::string>& lines);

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

    void set(CURLoption option, auto value) const { curl_easy_setopt(get(), option, value); }
    void set_headers(const std::vector<std::string>& lines);
    /// The bytes must outlive the transfer.
    void set_body(std::string_view body) const;
    /// The CAs in the directory are trusted beside the system's.
    void use_grid_files(const std::optional<identity::CredentialFiles>& credential,
                        const std::optional<fs::path>& ca_directory) const;

    [[nodiscard]] long status() const;
    /// The error message for a transfer that ended with this code.
    [[nodiscard]] std::string cause(CURLcode code) const;

private:
    Owned<CURL, curl_easy_cleanup> handle_;
    HeaderList headers_;
    std::array<char, CURL_ERROR_SIZE> error_{};
};

struct Url {
    std::string scheme;
    Address address;   ///< The port is 0 if the URL names none and its scheme has no default.
    std::string path;  ///< The path is still percent-encoded.
};

/// Throws unless the URL has a scheme and a host.
[[nodiscard]] Url parse_url(const std::string& text);

}  // namespace htcgrid::api
