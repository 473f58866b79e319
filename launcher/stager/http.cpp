#include <fcntl.h>

#include <functional>

#include "launcher/stager/transfer.hpp"
#include "libhtcgrid/auth/trust.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/client/grid_peer.hpp"

namespace htcgrid::stager {
namespace {

constexpr long longest_stall_seconds = 600;

std::size_t write_to(char* data, std::size_t /*unit*/, std::size_t size, void* file) {
    return file == nullptr || try_write(static_cast<const Fd*>(file)->get(), {data, size}) ? size : 0;
}

std::size_t read_from(char* data, std::size_t /*unit*/, std::size_t size, void* file) {
    const ssize_t got = ::read(static_cast<const Fd*>(file)->get(), data, size);
    return got < 0 ? CURL_READFUNC_ABORT : got;
}

/// Returns the HTTP status. A server without its host's certificate is accepted if it has the user's own, as
/// globusrun's server does.
long request(const std::string& url, const std::function<void(const api::Curl&)>& prepare) {
    const auto credential = auth::find_user_credential();
    const auto authorities = auth::find_ca_directory();
    api::Curl curl;
    const auto perform = [&](api::GridPeerCheck* check) {
        curl.reset_for(replace_all(url, " ", "%20"));
        curl.use_grid_files(credential, authorities);
        curl.set(CURLOPT_LOW_SPEED_LIMIT, 1L);
        curl.set(CURLOPT_LOW_SPEED_TIME, longest_stall_seconds);
        curl.set(CURLOPT_WRITEFUNCTION, write_to);
        curl.set(CURLOPT_WRITEDATA, static_cast<void*>(nullptr));
        prepare(curl);
        if (check != nullptr) {
            check->install(curl);
            // Globus's server ignores Expect, and drops a PUT whose stated length is 0.
            curl.set_headers({"Expect:"});
            curl.set(CURLOPT_INFILESIZE_LARGE, curl_off_t{-1});
        }
        return curl.perform();
    };
    const CURLcode code = perform(nullptr);
    if (code == CURLE_OK) return curl.status();
    const std::string cause = curl.cause(code);
    if (code != CURLE_PEER_FAILED_VERIFICATION || !credential || !authorities) refuse("{}", cause);
    const auth::Chain own = auth::load_credential(credential->certificate, credential->key).chain;
    api::GridPeerCheck check{*authorities, auth::verify_chain(own, *authorities).subject};
    const CURLcode second = perform(&check);
    if (!api::has_replied(curl, second))
        refuse("{}", check.rejection_reason.empty() ? curl.cause(second) : cause);
    return curl.status();
}

void expect_success(long status) {
    if (status / 100 != 2) refuse("the server answers with HTTP status {}", status);
}

}  // namespace

void http_get(const std::string& url, const fs::path& file) {
    Fd out = open_file(file, O_WRONLY | O_CREAT | O_TRUNC, 0666);
    expect_success(request(url, [&](const api::Curl& curl) {
        curl.set(CURLOPT_FOLLOWLOCATION, 1L);
        curl.set(CURLOPT_MAXREDIRS, 10L);
        curl.set(CURLOPT_WRITEDATA, &out);
    }));
    if (::close(out.release()) != 0) fail_on_file("write", file);
}

void http_put(const fs::path& file, const std::string& url) {
    const Fd in = open_file(file, O_RDONLY);
    if (fs::is_directory(file)) refuse("HTTP moves no directories", Remedy{"name each file"});
    expect_success(request(url, [&](const api::Curl& curl) {
        curl.set(CURLOPT_UPLOAD, 1L);
        curl.set(CURLOPT_INFILESIZE_LARGE, static_cast<curl_off_t>(fs::file_size(file)));
        curl.set(CURLOPT_READFUNCTION, read_from);
        curl.set(CURLOPT_READDATA, &in);
    }));
}

void http_delete(const std::string& url) {
    const long status =
        request(url, [](const api::Curl& curl) { curl.set(CURLOPT_CUSTOMREQUEST, "DELETE"); });
    if (status != 404 && status != 410) expect_success(status);
}

}  // namespace htcgrid::stager
