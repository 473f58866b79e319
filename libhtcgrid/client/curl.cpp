#include "libhtcgrid/client/curl.hpp"

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/host.hpp"
#include "libhtcgrid/base/lazy_library.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid::api {
namespace {

const CurlFunctions& load_curl() {
    static const CurlFunctions functions = [] {
        const LazyLibrary library{"libcurl.so.4"};
        CurlFunctions found{};
        library.find(found.init, "curl_easy_init");
        library.find(found.cleanup, "curl_easy_cleanup");
        library.find(found.reset, "curl_easy_reset");
        library.find(found.set_option, "curl_easy_setopt");
        library.find(found.get_info, "curl_easy_getinfo");
        library.find(found.perform, "curl_easy_perform");
        library.find(found.describe_code, "curl_easy_strerror");
        library.find(found.append_line, "curl_slist_append");
        library.find(found.free_lines, "curl_slist_free_all");
        return found;
    }();
    return functions;
}

/// The libcurl of our archive was built elsewhere, so it does not know where this system keeps its CAs.
const std::string& system_ca_file() {
    static const std::string file = [] {
        for (const std::string& candidate : std::initializer_list<std::string>{
                 environment_variable("SSL_CERT_FILE").value_or(""), "/etc/ssl/certs/ca-certificates.crt",
                 "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
            if (::access(candidate.c_str(), R_OK) == 0) return candidate;
        }
        return std::string{};
    }();
    return file;
}

}  // namespace

Curl::Curl() : library_{load_curl()} {
    if (!handle_) fail(ErrorKind::internal, "libcurl could not be started");
}

void Curl::reset_for(const std::string& url) {
    library_.reset(get());
    error_.front() = '\0';
    set(CURLOPT_ERRORBUFFER, error_.data());
    set(CURLOPT_URL, url.c_str());
    set(CURLOPT_PROTOCOLS_STR, "http,https");
    set(CURLOPT_SSLVERSION, long{CURL_SSLVERSION_TLSv1_2});
    set(CURLOPT_CAINFO, system_ca_file().empty() ? nullptr : system_ca_file().c_str());
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_CONNECTTIMEOUT, 30L);
}

void Curl::set_headers(const std::vector<std::string>& lines) {
    curl_slist* list = nullptr;
    for (const std::string& line : lines) list = library_.append_line(list, line.c_str());
    headers_.reset(list);
    set(CURLOPT_HTTPHEADER, headers_.get());
}

void Curl::set_body(std::string_view body) const {
    set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(body.size()));
    set(CURLOPT_POSTFIELDS, body.data());  // NOLINT(*-stringview-data-usage): sized above
}

void Curl::use_grid_files(const std::optional<auth::CredentialFiles>& credential,
                          const std::optional<fs::path>& ca_directory) const {
    if (ca_directory) {
        // Hashed directories are read as needed. Loading the system's bundle would take 50 ms per connection.
        const char* system = nullptr;
        get_info(CURLINFO_CAPATH, &system);
        if (system != nullptr) set(CURLOPT_CAINFO, static_cast<const char*>(nullptr));
        set(CURLOPT_CAPATH,
            fmt::format("{}:{}", ca_directory->native(), system == nullptr ? "" : system).c_str());
    }
    if (!credential) return;
    set(CURLOPT_SSLCERT, credential->certificate.c_str());
    set(CURLOPT_SSLKEY, credential->key.c_str());
    set(CURLOPT_KEYPASSWD, "");  // Otherwise OpenSSL would ask for a passphrase on the terminal.
}

long Curl::status() const {
    long status = 0;
    get_info(CURLINFO_RESPONSE_CODE, &status);
    return status;
}

std::string Curl::cause(CURLcode code) const {
    return printable(error_.front() == '\0' ? library_.describe_code(code) : error_.data());
}

}  // namespace htcgrid::api
