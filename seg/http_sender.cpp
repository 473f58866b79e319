#include "seg/http_sender.hpp"

#include <algorithm>
#include <thread>
#include <utility>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/client/grid_peer.hpp"

namespace htcgrid::seg {
namespace {

std::size_t discard(char* /*data*/, std::size_t /*unit*/, std::size_t size, void* /*nothing*/) {
    return size;
}

}  // namespace

Duration backoff_after(int failures) {
    using namespace std::chrono_literals;
    return std::min<Duration>(250ms * (1U << static_cast<unsigned>(std::clamp(failures, 0, 16))), 5min);
}

std::optional<HttpSender::UserProxy> HttpSender::UserProxy::of(const store::GridJob& job) {
    if (job.protocol != store::GridProtocol::gram5) return std::nullopt;
    return UserProxy{job.subject, job.sealed_proxy.value_or("")};
}

struct HttpSender::ActiveRequest {
    Request request;
    api::GridPeerCheck check;
    Owned<curl_slist, curl_slist_free_all> route;
    api::Curl curl;
};

HttpSender::HttpSender(Options options)
    : options_{std::move(options)}, multi_{curl_multi_init(), curl_multi_cleanup} {
    if (!multi_) fail(ErrorKind::internal, "libcurl could not be started");
}

HttpSender::~HttpSender() {
    for (const ActiveRequest& active : active_requests_)
        curl_multi_remove_handle(multi_.get(), active.curl.get());
}

void HttpSender::send(Request request) {
    std::optional<std::string> proxy =
        request.user_proxy ? unseal(options_.sealing_secret, request.user_proxy->sealed_proxy) : std::nullopt;
    if (request.user_proxy && !proxy)
        return unsendable_.push_back({request.id, "the job's delegated proxy is gone"});
    ActiveRequest& active = active_requests_.emplace_back();
    active.check = {options_.ca_directory, request.user_proxy ? request.user_proxy->subject : ""};
    active.route.reset(curl_slist_append(nullptr, ("::" + request.peer).c_str()));
    active.request = std::move(request);
    Message& message = active.request.message;
    message.headers.emplace_back("Expect:");
    api::Curl& curl = active.curl;
    curl.reset_for(active.request.url);
    curl.set(CURLOPT_CONNECT_TO, active.route.get());
    curl.set(CURLOPT_NOPROXY, "*");
    curl.set(CURLOPT_TIMEOUT, static_cast<long>(active.request.timeout.count()));
    curl.set(CURLOPT_TCP_KEEPALIVE, 1L);
    if (proxy) {
        curl_blob pem{proxy->data(), proxy->size(), CURL_BLOB_COPY};
        curl.set(CURLOPT_SSLCERT_BLOB, &pem);
        curl.set(CURLOPT_SSLKEY_BLOB, &pem);
    } else {
        curl.use_grid_files(options_.credential, std::nullopt);
    }
    active.check.install(curl);
    curl.set(CURLOPT_WRITEFUNCTION, discard);
    curl.set_headers(message.headers);
    curl.set_body(message.body);
    if (message.is_put) curl.set(CURLOPT_CUSTOMREQUEST, "PUT");
    curl_multi_add_handle(multi_.get(), curl.get());
}

std::vector<HttpSender::Result> HttpSender::collect() {
    std::vector<Result> results = std::exchange(unsendable_, {});
    int count = 0;
    curl_multi_perform(multi_.get(), &count);
    while (const CURLMsg* const info = curl_multi_info_read(multi_.get(), &count)) {
        const auto active = std::ranges::find(active_requests_, info->easy_handle,
                                              [](const ActiveRequest& one) { return one.curl.get(); });
        Result& ended = results.emplace_back(Result{active->request.id});
        if (const CURLcode code = info->data.result; !api::has_replied(active->curl, code)) {
            ended.failure = active->check.rejection_reason.empty() ? active->curl.cause(code)
                                                                   : active->check.rejection_reason;
        } else if (active->curl.status() / 100 != 2) {
            ended.failure = fmt::format("it answers with HTTP status {}", active->curl.status());
        }
        curl_multi_remove_handle(multi_.get(), active->curl.get());
        active_requests_.erase(active);
    }
    return results;
}

std::vector<HttpSender::Result> HttpSender::poll(Duration timeout) {
    if (auto results = collect(); !results.empty()) return results;
    curl_multi_poll(multi_.get(), nullptr, 0,
                    static_cast<int>(in_milliseconds(std::max(timeout, Duration{}))), nullptr);
    return collect();
}

void HttpSender::run_loop(const std::stop_token& stop, const std::function<void()>& step,
                          const std::function<void(const Error&)>& recover) const {
    const std::stop_callback on_stop{stop, [this] { wake(); }};
    while (!stop.stop_requested()) {
        try {
            step();
        } catch (const Error& error) {
            recover(error);
            std::this_thread::sleep_for(std::chrono::milliseconds{200});
        }
    }
}

void HttpSender::wake() const {
    curl_multi_wakeup(multi_.get());
}

}  // namespace htcgrid::seg
