#include "libhtcgrid/api/curl.hpp"

#include "libhtcgrid/model/fail.hpp"
#include "libhtcgrid/model/text.hpp"

namespace htcgrid::api {

HeaderList make_header_list(const std::vector<std::string>& lines) {
    curl_slist* list = nullptr;
    for (const std::string& line : lines) list = curl_slist_append(list, line.c_str());
    return HeaderList{list};
}

Curl::Curl() : handle_{curl_easy_init()} {
    if (!handle_) fail(ErrorKind::internal, "libcurl could not be started");
}

void Curl::reset_for(const std::string& url) {
    curl_easy_reset(get());
    error_.front() = '\0';
    set(CURLOPT_ERRORBUFFER, error_.data());
    set(CURLOPT_URL, url.c_str());
    set(CURLOPT_PROTOCOLS_STR, "http,https");
    set(CURLOPT_SSLVERSION, long{CURL_SSLVERSION_TLSv1_2});
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_CONNECTTIMEOUT, 30L);
}

void Curl::set_headers(const std::vector<std::string>& lines) {
    headers_ = make_header_list(lines);
    set(CURLOPT_HTTPHEADER, headers_.get());
}

void Curl::set_body(std::string_view body) const {
    set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(body.size()));
    set(CURLOPT_POSTFIELDS, body.data());  // NOLINT(*-stringview-data-usage): sized above
}

void Curl::use_grid_files(const std::optional<identity::CredentialFiles>& credential,
                          const std::optional<fs::path>& ca_directory) const {
    if (ca_directory) {
        // Hashed directories are read as needed. Loading the system's bundle would take 50 ms per connection.
        const char* system = nullptr;
        curl_easy_getinfo(get(), CURLINFO_CAPATH, &system);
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
    curl_easy_getinfo(get(), CURLINFO_RESPONSE_CODE, &status);
    return status;
}

std::string Curl::cause(CURLcode code) const {
    return printable(error_.front() == '\0' ? curl_easy_strerror(code) : error_.data());
}

Url parse_url(const std::string& text) {
    const Owned<CURLU, curl_url_cleanup> url{curl_url()};
    const auto component = [&](CURLUPart which) {
        char* bytes = nullptr;
        curl_url_get(url.get(), which, &bytes, CURLU_DEFAULT_PORT);
        const Owned<char, curl_free> owned{bytes};
        return std::string{bytes == nullptr ? "" : bytes};
    };
    const unsigned leniency = CURLU_NON_SUPPORT_SCHEME | CURLU_ALLOW_SPACE | CURLU_PATH_AS_IS;
    if (curl_url_set(url.get(), CURLUPART_URL, text.c_str(), leniency) != CURLUE_OK ||
        component(CURLUPART_HOST).empty())
        refuse("{} is not a URL such as https://HOST:PORT", quote(text));
    const std::string port = component(CURLUPART_PORT);
    return {.scheme = component(CURLUPART_SCHEME),
            .address = parse_address(component(CURLUPART_HOST) + ":" + (port.empty() ? "0" : port)),
            .path = component(CURLUPART_PATH)};
}

}  // namespace htcgrid::api
