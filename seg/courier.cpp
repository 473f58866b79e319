#include "seg/courier.hpp"

#include <algorithm>

#include <openssl/ssl.h>

#include "libhtcgrid/api/curl.hpp"
#include "libhtcgrid/identity/trust.hpp"
#include "libhtcgrid/model/fail.hpp"
#include "libhtcgrid/model/units.hpp"

namespace htcgrid::seg {
namespace {

constexpr long patience_seconds = 10;

struct ConsumerCheck {
    fs::path ca_directory;
    std::string objection;
};

/// A consumer shows its user's proxy, which libcurl's own check would refuse.
int check_consumer(X509_STORE_CTX* shown, void* argument) {
    ConsumerCheck& check = *static_cast<ConsumerCheck*>(argument);
    identity::Chain chain;
    const STACK_OF(X509)* const links = X509_STORE_CTX_get0_untrusted(shown);
    chain.reserve(std::max(sk_X509_num(links), 0));
    for (int i = 0; i < sk_X509_num(links); ++i) chain.push_back(identity::share(sk_X509_value(links, i)));
    try {
        static_cast<void>(identity::verify_chain(chain, check.ca_directory, identity::Role::server));
        return 1;
    } catch (const Error& error) {
        check.objection = error.what();
        X509_STORE_CTX_set_error(shown, X509_V_ERR_APPLICATION_VERIFICATION);
        return 0;
    }
}

CURLcode install_check(CURL* /*handle*/, void* context, void* check) {
    auto* const tls = static_cast<SSL_CTX*>(context);
    SSL_CTX_set_verify(tls, SSL_VERIFY_PEER, nullptr);
    SSL_CTX_set_cert_verify_callback(tls, check_consumer, check);
    SSL_CTX_set_options(tls, SSL_OP_NO_RENEGOTIATION);  // The connection may outlive `check`.
    return CURLE_OK;
}

std::size_t discard(char* /*data*/, std::size_t /*unit*/, std::size_t size, void* /*nothing*/) {
    return size;
}

}  // namespace

struct Courier::Errand {
    store::Notice notice;
    Message message;
    ConsumerCheck check;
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

void Courier::send(const store::Notice& notice, Message message) {
    Errand& errand = errands_.emplace_back();
    errand.notice = notice;
    errand.message = std::move(message);
    errand.message.headers.emplace_back("Expect:");
    errand.check.ca_directory = options_.ca_directory;
    errand.route = api::make_list({"::" + notice.subscription.consumer.peer});
    api::Curl& curl = errand.curl;
    curl.start_over(notice.subscription.consumer.url);
    curl.set(CURLOPT_CONNECT_TO, errand.route.get());
    curl.set(CURLOPT_NOPROXY, "*");
    curl.set(CURLOPT_TIMEOUT, patience_seconds);
    curl.use_grid_files(options_.credential, std::nullopt);
    curl.set(CURLOPT_SSL_VERIFYPEER, 0L);
    curl.set(CURLOPT_SSL_VERIFYHOST, 0L);
    curl.set(CURLOPT_SSL_SESSIONID_CACHE, 0L);
    curl.set(CURLOPT_SSL_CTX_FUNCTION, install_check);
    curl.set(CURLOPT_SSL_CTX_DATA, &errand.check);
    curl.set(CURLOPT_WRITEFUNCTION, discard);
    curl.set_headers(errand.message.headers);
    curl.set_body(errand.message.body);
    curl_multi_add_handle(multi_.get(), curl.get());
}

std::vector<Courier::Return> Courier::collect() {
    std::vector<Return> returns;
    int count = 0;
    curl_multi_perform(multi_.get(), &count);
    while (const CURLMsg* const news = curl_multi_info_read(multi_.get(), &count)) {
        const auto errand =
            std::ranges::find(errands_, news->easy_handle, [](const Errand& one) { return one.curl.get(); });
        Return& ended = returns.emplace_back(Return{std::move(errand->notice)});
        if (const CURLcode code = news->data.result; code != CURLE_OK) {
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

void Courier::wake() const {
    curl_multi_wakeup(multi_.get());
}

}  // namespace htcgrid::seg
