#include "seg/courier.hpp"

#include <algorithm>
#include <thread>
#include <utility>

#include "libhtcgrid/api/grid_peer.hpp"
#include "libhtcgrid/model/fail.hpp"
#include "libhtcgrid/model/units.hpp"

namespace htcgrid::seg {
namespace {

std::size_t discard(char* /*data*/, std::size_t /*unit*/, std::size_t size, void* /*nothing*/) {
    return size;
}

}  // namespace

Duration pause_after(int failures) {
    using namespace std::chrono_literals;
    return std::min<Duration>(250ms * (1U << static_cast<unsigned>(std::clamp(failures, 0, 16))), 5min);
}

std::optional<Courier::Impersonation> Courier::Impersonation::of(const store::GridJob& job) {
    if (job.door != store::Door::gram5) return std::nullopt;
    return Impersonation{job.subject, job.sealed_proxy.value_or("")};
}

struct Courier::Errand {
    Order order;
    api::GridPeerCheck check;
    api::HeaderList route;
    api::Curl curl;
};

Courier::Courier(Options options)
    : options_{std::move(options)}, multi_{curl_multi_init(), curl_multi_cleanup} {
    if (!multi_) fail(ErrorKind::internal, "libcurl could not be started");
}

Courier::~Courier() {
    for (const Errand& errand : errands_) curl_multi_remove_handle(multi_.get(), errand.curl.get());
}

void Courier::send(Order order) {
    std::optional<std::string> proxy =
        order.as ? unseal(options_.sealing_secret, order.as->sealed_proxy) : std::nullopt;
    if (order.as && !proxy) return unsendable_.push_back({order.id, "the job's delegated proxy is gone"});
    Errand& errand = errands_.emplace_back();
    errand.check = {options_.ca_directory, order.as ? order.as->subject : ""};
    errand.route = api::make_list({"::" + order.peer});
    errand.order = std::move(order);
    Message& message = errand.order.message;
    message.headers.emplace_back("Expect:");
    api::Curl& curl = errand.curl;
    curl.start_over(errand.order.url);
    curl.set(CURLOPT_CONNECT_TO, errand.route.get());
    curl.set(CURLOPT_NOPROXY, "*");
    curl.set(CURLOPT_TIMEOUT, static_cast<long>(errand.order.patience.count()));
    curl.set(CURLOPT_TCP_KEEPALIVE, 1L);
    if (proxy) {
        curl_blob pem{proxy->data(), proxy->size(), CURL_BLOB_COPY};
        curl.set(CURLOPT_SSLCERT_BLOB, &pem);
        curl.set(CURLOPT_SSLKEY_BLOB, &pem);
    } else {
        curl.use_grid_files(options_.credential, std::nullopt);
    }
    errand.check.install(curl);
    curl.set(CURLOPT_WRITEFUNCTION, discard);
    curl.set_headers(message.headers);
    curl.set_body(message.body);
    if (message.is_put) curl.set(CURLOPT_CUSTOMREQUEST, "PUT");
    curl_multi_add_handle(multi_.get(), curl.get());
}

std::vector<Courier::Return> Courier::collect() {
    std::vector<Return> returns = std::exchange(unsendable_, {});
    int count = 0;
    curl_multi_perform(multi_.get(), &count);
    while (const CURLMsg* const news = curl_multi_info_read(multi_.get(), &count)) {
        const auto errand =
            std::ranges::find(errands_, news->easy_handle, [](const Errand& one) { return one.curl.get(); });
        Return& ended = returns.emplace_back(Return{errand->order.id});
        if (const CURLcode code = news->data.result; !api::is_answered(errand->curl, code)) {
            ended.failure =
                errand->check.objection.empty() ? errand->curl.cause(code) : errand->check.objection;
        } else if (errand->curl.status() / 100 != 2) {
            ended.failure = fmt::format("it answers with HTTP status {}", errand->curl.status());
        }
        curl_multi_remove_handle(multi_.get(), errand->curl.get());
        errands_.erase(errand);
    }
    return returns;
}

std::vector<Courier::Return> Courier::work(Duration longest) {
    if (auto returns = collect(); !returns.empty()) return returns;
    curl_multi_poll(multi_.get(), nullptr, 0,
                    static_cast<int>(in_milliseconds(std::max(longest, Duration{}))), nullptr);
    return collect();
}

void Courier::repeat(const std::stop_token& stop, const std::function<void()>& step,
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

void Courier::wake() const {
    curl_multi_wakeup(multi_.get());
}

}  // namespace htcgrid::seg
