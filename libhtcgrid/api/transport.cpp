#include "libhtcgrid/api/transport.hpp"

#include <thread>

#include <curl/curl.h>

#include "libhtcgrid/api/json.hpp"
#include "libhtcgrid/api/messages.hpp"
#include "libhtcgrid/model/fail.hpp"
#include "libhtcgrid/model/limits.hpp"
#include "libhtcgrid/model/text.hpp"
#include "libhtcgrid/model/units.hpp"
#include "libhtcgrid/system/crypto.hpp"

namespace htcgrid::api {
namespace {

using namespace std::chrono_literals;

/// Long enough for PostgreSQL to recover from a crash.
constexpr auto restart_patience = 60s;
constexpr auto longest_request = 10min;

std::size_t collect(char* data, std::size_t /*unit*/, std::size_t size, void* reply) {
    static_cast<std::string*>(reply)->append(data, size);
    return size;
}

}  // namespace

Transport::Transport(Home home) : home_{std::move(home)}, curl_{curl_easy_init(), curl_easy_cleanup} {
    if (!curl_) fail(ErrorKind::internal, "libcurl could not be started");
}

std::string Transport::send_once(const char* method, const std::string& path, std::string_view body) {
    if (!socket_directory_) {
        home_.require_up();
        socket_directory_.emplace(home_.run());
    }
    const fs::path socket = socket_directory_->short_path() / Home::api_socket_name;
    const Owned<curl_slist, curl_slist_free_all> headers{
        curl_slist_append(curl_slist_append(nullptr, "Expect:"), "Content-Type: application/json")};
    const Clock::duration patience = deadline_ ? *deadline_ - Clock::now() : longest_request;
    std::string reply;
    CURL* const curl = curl_.get();
    curl_easy_reset(curl);
    curl_easy_setopt(curl, CURLOPT_UNIX_SOCKET_PATH, socket.c_str());
    curl_easy_setopt(curl, CURLOPT_URL, ("http://localhost" + path).c_str());
    curl_easy_setopt(curl, CURLOPT_NOPROXY, "*");
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, std::max<long>(patience / 1ms, 1));
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, method);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, collect);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &reply);
    if (!body.empty()) {
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(body.size()));
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS,
                         body.data());  // NOLINT(*-stringview-data-usage): sized above
    }
    if (const CURLcode code = curl_easy_perform(curl); code != CURLE_OK) {
        socket_directory_.reset();
        fail(ErrorKind::unavailable, "the gateway does not answer ({}): see the logs in {}",
             curl_easy_strerror(code), quote(home_.logs().native()));
    }
    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    if (status < 300) return reply;
    const auto failure = parse_reply<Failure>(reply);
    throw Error{failure.kind, failure.error};
}

std::string Transport::send(const char* method, const std::string& path, std::string_view body) {
    if (std::ssize(body) > limits::request_bytes) {
        fail(ErrorKind::too_large, "the request is {}, and the limit is {}: submit the job in parts",
             format_size(std::ssize(body)), format_size(limits::request_bytes));
    }
    const auto give_up =
        std::min(Clock::now() + restart_patience, deadline_.value_or(Clock::time_point::max()));
    for (auto pause = 5ms;; pause = std::min(pause * 2, 100ms)) {
        try {
            return send_once(method, path, body);
        } catch (const Error& error) {
            if (error.kind() != ErrorKind::unavailable) throw;
            home_.require_up();
            if (Clock::now() + pause >= give_up) throw;
        }
        std::this_thread::sleep_for(pause);
    }
}

}  // namespace htcgrid::api
