#pragma once

#include <thread>

#include "gram_adapter/protocol/protocol.hpp"
#include "libhtcgrid/db/hint_bus.hpp"
#include "libhtcgrid/json/messages.hpp"
#include "server/api/request_identity.hpp"
#include "server/api/routes.hpp"
#include "server/background/load_sampler.hpp"
#include "server/endpoints/waiting_requests.hpp"
#include "server/http/page_port.hpp"

namespace htcgrid::server {

/// One listener, with threads and database connections of its own. It serves the JSON API and its
/// `protocols`. The page's port and the port for monitoring use the threads and connections of the Unix
/// socket.
class Gateway {
public:
    struct Options {
        std::string conninfo;
        ListenEndpoint endpoint;
        ApiContext api;
        std::optional<GridSecurity> security{};
        gram::ProtocolContext grid_context{};
        std::vector<gram::HttpHandler> protocols{};
        /// If it is set, the gateway also records the load history.
        std::optional<PagePort::Options> page{};
        std::optional<Address> monitoring{};

        /// It is null unless the endpoint is for HTTPS.
        [[nodiscard]] std::unique_ptr<GridUsers> grid_users() const;
    };

    Gateway(Options options, db::HintBus& hints);

    /// Serves one more endpoint from now on. Only the thread that has made the gateway may call this.
    void listen_also(const ListenEndpoint& endpoint);

private:
    [[nodiscard]] HttpHandlers handlers();
    void on_hint(const db::Hint& hint);
    void admit(Request request, const Admit& admit);
    [[nodiscard]] BodyPermit body_permit_for(Request& request, const RequestIdentity& sender,
                                             store::Database& database);
    void handle(Request request, const Respond& respond);
    void serve(Request& request, RequestIdentity& sender, store::Database& database, const Respond& respond);
    void wait(const Requester& requester, const Peer& peer, api::WaitRequest request, const Respond& respond);

    /// Moves the body out of the request. The result is valid for as long as `sender` is.
    [[nodiscard]] gram::HttpRequest protocol_request(const gram::HttpHandler& protocol, Request& request,
                                                     const RequestIdentity& sender) const;

    /// It is null for a request of the JSON API.
    [[nodiscard]] const gram::HttpHandler* protocol_of(const Request& request) const;
    [[nodiscard]] std::string_view protocol_name(const Request& request) const;
    /// Formats the error for the request's protocol.
    [[nodiscard]] Response refusal(const Request& request, const Error& error) const;
    [[nodiscard]] std::string base_url(const Request& request) const;

    Options options_;
    Authenticator authenticator_{options_.grid_users(), options_.api.is_site_mode, options_.api.admits,
                                 options_.api.is_admin};
    AnonymousRateLimit anonymous_limit_;
    net::EventLoop loop_;
    std::optional<PagePort> page_port_;  // These two outlive the workers, which use them.
    std::optional<LoadSampler> load_sampler_;
    WorkerPool workers_;
    WaitingRequests waiters_{loop_, workers_};
    std::shared_ptr<void> listener_;
    std::vector<std::shared_ptr<void>> further_listeners_;
    db::HintBus::Subscription subscription_;
    std::jthread thread_;
};

}  // namespace htcgrid::server
