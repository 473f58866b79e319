#include "libhtcgrid/client/transport.hpp"

#include <thread>

#include "libhtcgrid/auth/x509.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/base/url.hpp"
#include "libhtcgrid/client/curl.hpp"
#include "libhtcgrid/client/local_http.hpp"
#include "libhtcgrid/json/json.hpp"
#include "libhtcgrid/json/messages.hpp"

namespace htcgrid::api {
namespace {

using namespace std::chrono_literals;

/// This is long enough for PostgreSQL to recover from a crash.
constexpr Clock::duration restart_timeout = 60s;
/// A remote gateway that has never answered is more likely mistyped than restarting.
constexpr Clock::duration first_contact_timeout = 3s;
constexpr Clock::duration longest_request = 10min;
/// The gateway reads the whole file before it answers its last piece.
constexpr Clock::duration longest_upload = 3h;
constexpr long status_unavailable = 503;

std::size_t append_to_reply(char* data, std::size_t /*unit*/, std::size_t size, void* reply) {
    static_cast<std::string*>(reply)->append(data, size);
    return size;
}

}  // namespace

Remote Remote::from_environment(const std::string& url) {
    const Url parts = parse_url(url);
    if (parts.scheme != "https") refuse("a gateway is reached only by https, and not at {}", quote(url));
    Remote remote{.url = "https://" + to_string(parts.address),
                  .token = std::string{trim(environment_variable("HTCGRID_TOKEN").value_or(""))},
                  .ca_directory = auth::find_ca_directory()};
    if (printable(remote.token) != remote.token)
        refuse("HTCGRID_TOKEN must hold one token, and nothing else");
    if (remote.token.empty()) remote.credential = auth::find_user_credential();
    return remote;
}

Destination destination_at(const std::string& url) {
    if (constexpr std::string_view scheme = "unix:"; url.starts_with(scheme))
        return SiteSocket{fs::absolute(url.substr(scheme.size())).lexically_normal()};
    return Remote::from_environment(url);
}

Destination destination_from_environment() {
    const std::string url = environment_variable("HTCGRID_URL").value_or("");
    if (url.empty()) return Home::from_environment();
    try {
        return destination_at(url);
    } catch (const Error& error) {
        refuse("HTCGRID_URL: {}", error.what());
    }
}

Transport::Transport(Destination destination) : destination_{std::move(destination)} {
    const auto* const remote = std::get_if<Remote>(&destination_);
    if (remote == nullptr) {
        local_ = std::make_shared<LocalHttp>();
        return;
    }
    curl_ = std::make_shared<Curl>();
    // Load the credential now, because OpenSSL's own message about a bad file is hard to read.
    if (remote->credential)
        static_cast<void>(auth::load_credential(remote->credential->certificate, remote->credential->key));
}

fs::path Transport::socket_path() const {
    return home() != nullptr ? home()->run() / Home::api_socket_name
                             : std::get<SiteSocket>(destination_).path;
}

Clock::duration Transport::request_timeout(std::string_view path) const {
    const Clock::duration longest = path.starts_with("/v1/files/") ? longest_upload : longest_request;
    return std::max<Clock::duration>(deadline_ ? *deadline_ - Clock::now() : longest, 1ms);
}

std::string Transport::describe_no_reply(const std::string& cause) const {
    if (home() != nullptr)
        return fmt::format("the gateway does not answer ({}): see the logs in {}", cause,
                           quote(home()->logs().native()));
    return fmt::format("the gateway at {} does not answer: check HTCGRID_URL, or tell its administrator",
                       quote(socket_path().native()));
}

Transport::TryResult Transport::try_locally(const char* method, const std::string& path,
                                            std::string_view body, const std::vector<std::string>& headers) {
    if (!socket_directory_) {
        if (home() != nullptr) home()->require_up();
        if (::access(socket_path().parent_path().c_str(), X_OK) != 0)
            throw Error{ErrorKind::unavailable, describe_no_reply(error_text())};
        socket_directory_.emplace(socket_path().parent_path());
    }
    auto reply = local_->exchange(socket_directory_->short_path() / socket_path().filename(),
                                  {method, path, body, headers}, request_timeout(path));
    if (reply) return {std::move(reply)};
    return {.failure = describe_no_reply(local_->cause())};
}

Transport::TryResult Transport::try_remotely(const char* method, const std::string& path,
                                             std::string_view body, std::vector<std::string> headers) {
    const Remote& remote = std::get<Remote>(destination_);
    Reply reply;
    curl_->reset_for(remote.url + path);
    curl_->use_grid_files(remote.credential, remote.ca_directory);
    headers.emplace_back("Expect:");
    if (!remote.token.empty()) headers.push_back("Authorization: Bearer " + remote.token);
    curl_->set_headers(headers);
    curl_->set(CURLOPT_TIMEOUT_MS, static_cast<long>(request_timeout(path) / 1ms));
    curl_->set(CURLOPT_CUSTOMREQUEST, method);
    curl_->set(CURLOPT_WRITEFUNCTION, append_to_reply);
    curl_->set(CURLOPT_WRITEDATA, &reply.body);
    if (!body.empty()) curl_->set_body(body);
    const CURLcode code = curl_->perform();
    reply.status = curl_->status();
    if (code == CURLE_OK) return {std::move(reply)};
    if (code == CURLE_SSL_CERTPROBLEM) refuse("your proxy cannot be used: {}", curl_->cause(code));
    if (code == CURLE_PEER_FAILED_VERIFICATION) {
        fail(ErrorKind::unavailable,
             "the gateway at {} is not trusted ({}): use the name in its certificate, and set "
             "X509_CERT_DIR to a directory that holds its CA",
             remote.url, curl_->cause(code));
    }
    return {.failure = fmt::format("the gateway at {} does not answer: {}", remote.url, curl_->cause(code)),
            .is_retryable = code != CURLE_COULDNT_RESOLVE_HOST};
}

Reply Transport::exchange(const char* method, const std::string& path, std::string_view body,
                          const std::vector<std::string>& headers) {
    const auto began = Clock::now();
    for (auto pause = 5ms;; pause = std::min(pause * 2, 100ms)) {
        auto [reply, failure, is_retryable] =
            is_local() ? try_locally(method, path, body, headers) : try_remotely(method, path, body, headers);
        if (reply) has_been_answered_ = true;
        if (reply && reply->status != status_unavailable) return std::move(*reply);
        socket_directory_.reset();
        if (home() != nullptr) home()->require_up();
        const auto give_up =
            began + (home() != nullptr || has_been_answered_ ? restart_timeout : first_contact_timeout);
        if (!is_retryable || Clock::now() + pause >= std::min(give_up, deadline_.value_or(give_up))) {
            if (reply) return std::move(*reply);
            throw Error{ErrorKind::unavailable, failure};
        }
        std::this_thread::sleep_for(pause);
    }
}

std::string Transport::send(const char* method, const std::string& path, std::string_view body) {
    if (std::ssize(body) > limits::request_bytes) {
        fail(ErrorKind::too_large, "the request is {}, and the limit is {}: submit the job in parts",
             format_size(std::ssize(body)), format_size(limits::request_bytes));
    }
    Reply reply = exchange(method, path, body, {"Content-Type: application/json"});
    if (reply.status < 300) return std::move(reply.body);
    if (!reply.body.starts_with('{'))
        fail(ErrorKind::unavailable, "what answers, with HTTP status {}, is no htcgrid gateway",
             reply.status);
    throw parse_reply<Failure>(reply.body).as_error();
}

}  // namespace htcgrid::api
