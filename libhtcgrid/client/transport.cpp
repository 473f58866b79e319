#include "libhtcgrid/client/transport.hpp"

#include <thread>

#include "libhtcgrid/auth/x509.hpp"
#include "libhtcgrid/base/encoding.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/host_record.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/base/url.hpp"
#include "libhtcgrid/client/curl.hpp"
#include "libhtcgrid/client/local_http.hpp"
#include "libhtcgrid/client/other_host.hpp"
#include "libhtcgrid/client/own_task.hpp"
#include "libhtcgrid/client/temporary_gateway.hpp"
#include "libhtcgrid/json/json.hpp"
#include "libhtcgrid/json/messages.hpp"

namespace htcgrid::api {
namespace {

using namespace std::chrono_literals;

/// This is long enough for PostgreSQL to recover from a crash.
constexpr Clock::duration restart_timeout = 60s;
/// A remote gateway that has never answered is more likely mistyped than restarting.
constexpr Clock::duration first_contact_timeout = 3s;
/// A gateway on another host looks for requests for a port every 2 seconds, through a file system that may
/// lag.
constexpr Clock::duration other_host_timeout = 15s;
/// After this long without an answer, a gateway that may have ended with its batch job is looked into.
constexpr Clock::duration takeover_delay = 4s;
constexpr Clock::duration longest_request = 10min;
/// The gateway reads the whole file before it answers its last piece.
constexpr Clock::duration longest_upload = 3h;
constexpr long status_unavailable = 503;

std::size_t append_to_reply(char* data, std::size_t /*unit*/, std::size_t size, void* reply) {
    static_cast<std::string*>(reply)->append(data, size);
    return size;
}

/// A task must not start a gateway, which would end with it.
bool may_start_gateway(const Home& home) {
    return accepts_temporary_gateway() || (is_gateway_short_lived(home) && !own_task());
}

/// Takes over from a gateway on another host that was bound to vanish, and has. Returns whether it has moved.
bool replace_dead_gateway(const Home& home) {
    if (!is_gateway_short_lived(home) || !may_start_gateway(home)) return false;
    const std::optional<std::string> host = other_host(home);
    start_temporary_gateway(home);
    return other_host(home) != host;
}

}  // namespace

Remote Remote::from_environment(const std::string& url) {
    const Url parts = parse_url(url);
    if (parts.scheme != "https") refuse("a gateway is reached only by https, and not at {}", quote(url));
    Remote remote{.url = "https://" + to_string(parts.address), .ca_directory = auth::find_ca_directory()};
    for (const char* const variable : {"HTCGRID_TOKEN", "BEARER_TOKEN"}) {
        remote.token = trim(environment_variable(variable).value_or(""));
        if (printable(remote.token) != remote.token)
            refuse("{} must hold one token, and nothing else", variable);
        if (!remote.token.empty()) return remote;
    }
    if (const std::string file = environment_variable("BEARER_TOKEN_FILE").value_or(""); !file.empty()) {
        remote.token_file = fs::absolute(file);
        return remote;
    }
    remote.credential = auth::find_user_credential();
    if (!remote.credential) remote.token_file = auth::find_usual_token_file();
    return remote;
}

std::string Remote::current_token() const {
    if (!token_file) return token;
    std::string found{trim(to_utf8(read_file(*token_file, 4 * limits::token_bytes)))};
    if (found.empty() || printable(found) != found)
        refuse("{} must hold one token, and nothing else", quote(token_file->native()));
    return found;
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
        throw about("HTCGRID_URL", error);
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
        if (::access(socket_path().parent_path().c_str(), X_OK) != 0)
            throw Error{ErrorKind::unavailable, describe_no_reply(error_text())};
        socket_directory_.emplace(socket_path().parent_path());
    }
    auto reply = local_->exchange(socket_directory_->short_path() / socket_path().filename(),
                                  {method, path, body, headers}, request_timeout(path));
    if (reply) return {std::move(reply)};
    return {.failure = describe_no_reply(local_->cause())};
}

int Transport::send_with_curl(const char* method, const std::string& path, std::string_view body,
                              std::vector<std::string> headers, Reply& reply) {
    headers.emplace_back("Expect:");
    curl_->set_headers(headers);
    curl_->set(CURLOPT_TIMEOUT_MS, static_cast<long>(request_timeout(path) / 1ms));
    curl_->set(CURLOPT_CUSTOMREQUEST, method);
    curl_->set(CURLOPT_WRITEFUNCTION, append_to_reply);
    curl_->set(CURLOPT_WRITEDATA, &reply.body);
    if (!body.empty()) curl_->set_body(body);
    const CURLcode code = curl_->perform();
    reply.status = curl_->status();
    return code;
}

Transport::TryResult Transport::try_other_host(OtherHost& host, const char* method, const std::string& path,
                                               std::string_view body,
                                               const std::vector<std::string>& headers) {
    const Home& own = std::get<Home>(destination_);
    const auto no_answer = [&](const std::string& cause) {
        return TryResult{
            .failure = fmt::format(
                "the gateway in {} runs on {}, and does not answer at {} ({}). If that host is gone, run "
                "'htcgrid up --take-over'. If it cannot be reached from here, work there",
                quote(own.root().native()), host.name, host.address, cause)};
    };
    if (!host.port) host.port = ask_for_port(own, host.address);
    if (!host.port) return no_answer("it opens no port there");
    if (!curl_) curl_ = std::make_shared<Curl>();
    const fs::path credential = own.host_credential();
    curl_->reset_for(fmt::format("https://{}{}", to_string(Address{host.address, *host.port}), path));
    curl_->use_grid_files(auth::CredentialFiles{credential, credential}, std::nullopt);
    // The home's own certificate is the only one that is trusted, so the name in it need not be checked.
    curl_->set(CURLOPT_CAINFO, credential.c_str());
    curl_->set(CURLOPT_CAPATH, static_cast<const char*>(nullptr));
    curl_->set(CURLOPT_SSL_VERIFYHOST, 0L);
    curl_->set(CURLOPT_PROXY, "");
    // A host that has died answers nothing at all, not even to a request that waits for a job.
    curl_->set(CURLOPT_CONNECTTIMEOUT, 5L);
    curl_->set(CURLOPT_TCP_KEEPALIVE, 1L);
    curl_->set(CURLOPT_TCP_KEEPIDLE, 5L);
    curl_->set(CURLOPT_TCP_KEEPINTVL, 2L);
    Reply reply;
    const auto code = static_cast<CURLcode>(send_with_curl(method, path, body, headers, reply));
    return code == CURLE_OK ? TryResult{std::move(reply)} : no_answer(curl_->cause(code));
}

Transport::TryResult Transport::try_remotely(const char* method, const std::string& path,
                                             std::string_view body, std::vector<std::string> headers) {
    const Remote& remote = std::get<Remote>(destination_);
    Reply reply;
    curl_->reset_for(remote.url + path);
    curl_->use_grid_files(remote.credential, remote.ca_directory);
    if (const std::string token = remote.current_token(); !token.empty())
        headers.push_back("Authorization: Bearer " + token);
    const auto code = static_cast<CURLcode>(send_with_curl(method, path, body, std::move(headers), reply));
    if (code == CURLE_OK) return {std::move(reply)};
    if (code == CURLE_SSL_CERTPROBLEM) refuse("your proxy cannot be used: {}", curl_->cause(code));
    if (code == CURLE_PEER_FAILED_VERIFICATION) {
        fail(ErrorKind::unavailable, "the gateway at {} is not trusted ({})", remote.url, curl_->cause(code),
             Remedy{
                 "use the name in its certificate, and set X509_CERT_DIR to a directory that holds its CA"});
    }
    return {.failure = fmt::format("the gateway at {} does not answer: {}", remote.url, curl_->cause(code)),
            .is_retryable = code != CURLE_COULDNT_RESOLVE_HOST};
}

bool Transport::locate_gateway(const Home& home) {
    if (may_start_gateway(home) && !home.is_up()) start_temporary_gateway(home);
    if (auto host = other_host(home)) {
        std::string address = address_of_host(*host);
        other_host_ = OtherHost{std::move(*host), std::move(address)};
        return true;
    }
    if (is_gateway_lock_held(home)) return true;
    // A gateway that moves between batch jobs is absent for a moment.
    if (!is_gateway_short_lived(home)) home.require_up();
    return false;
}

Transport::TryResult Transport::try_once(const char* method, const std::string& path, std::string_view body,
                                         const std::vector<std::string>& headers) {
    if (!is_local()) return try_remotely(method, path, body, headers);
    if (home() != nullptr && !socket_directory_ && !other_host_ && !locate_gateway(*home()))
        return {.failure = describe_no_reply("it has stopped")};
    return other_host_ ? try_other_host(*other_host_, method, path, body, headers)
                       : try_locally(method, path, body, headers);
}

Clock::duration Transport::retry_timeout() const {
    if (has_been_answered_) return restart_timeout;
    if (home() == nullptr) return first_contact_timeout;
    return other_host_ && !is_gateway_short_lived(*home()) ? other_host_timeout : restart_timeout;
}

Reply Transport::exchange(const char* method, const std::string& path, std::string_view body,
                          const std::vector<std::string>& headers) {
    std::optional<Clock::time_point> first_failure;
    Clock::time_point last_look_for_life;
    for (auto pause = 5ms;; pause = std::min(pause * 2, 100ms)) {
        auto [reply, failure, is_retryable] = try_once(method, path, body, headers);
        if (reply) has_been_answered_ = true;
        if (reply && reply->status != status_unavailable) return std::move(*reply);
        if (!first_failure) first_failure = Clock::now();
        const auto give_up = *first_failure + retry_timeout();
        const bool is_on_other_host = std::exchange(other_host_, std::nullopt).has_value();
        socket_directory_.reset();
        if (!is_retryable || Clock::now() + pause >= std::min(give_up, deadline_.value_or(give_up))) {
            if (reply) return std::move(*reply);
            throw Error{ErrorKind::unavailable, failure};
        }
        if (is_on_other_host &&
            Clock::now() > std::max(*first_failure, last_look_for_life) + takeover_delay) {
            if (replace_dead_gateway(*home())) first_failure.reset();
            last_look_for_life = Clock::now();
        }
        std::this_thread::sleep_for(pause);
    }
}

std::string Transport::send(const char* method, const std::string& path, std::string_view body) {
    if (std::ssize(body) > limits::request_bytes) {
        fail(ErrorKind::too_large, "the request is {}, and the limit is {}", format_size(std::ssize(body)),
             format_size(limits::request_bytes), Remedy{"submit the job in parts"});
    }
    Reply reply = exchange(method, path, body, {"Content-Type: application/json"});
    if (reply.status < 300) return std::move(reply.body);
    if (!reply.body.starts_with('{'))
        fail(ErrorKind::unavailable, "the server is not an htcgrid gateway (it answered with HTTP status {})",
             reply.status, Remedy{"check HTCGRID_URL"});
    throw parse_reply<Failure>(reply.body).as_error();
}

}  // namespace htcgrid::api
