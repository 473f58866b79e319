#pragma once

#include <thread>

#include "gram_adapter/ws/door.hpp"
#include "libhtcgrid/api/messages.hpp"
#include "libhtcgrid/db/hint_bus.hpp"
#include "server/chronicler.hpp"
#include "server/page_port.hpp"
#include "server/routes.hpp"
#include "server/visit.hpp"
#include "server/waiters.hpp"

namespace htcgrid::server {

/// One listener, with threads and database connections of its own: the JSON API, and WS-GRAM if it has a
/// door. The page's port on loopback shares those of the socket.
class Gateway {
public:
    struct Options {
        std::string conninfo;
        Place place;
        ApiContext api;
        std::optional<GridSecurity> security{};
        std::optional<gram::DoorContext> door{};
        std::optional<PagePort::Options> page{};  ///< With it the gateway also keeps the history.
    };

    Gateway(Options options, db::HintBus& hints);

private:
    [[nodiscard]] HttpHandlers handlers();
    void hear(const db::Hint& hint);
    void admit(Request request, const Admit& admit);
    void handle(Request request, const Respond& respond);
    void serve(Request& request, Visit& visit, store::Database& database, const Respond& respond);
    void wait(const std::string& owner, api::WaitRequest request, const Respond& respond);

    [[nodiscard]] bool is_for_door(const Request& request) const;
    /// In the request's own language.
    [[nodiscard]] Response refusal(const Request& request, const Error& error) const;
    [[nodiscard]] std::string base_url(const Request& request) const;

    Options options_;
    Authenticator authenticator_{options_.security, options_.api.is_site_mode, options_.api.admits};
    Allowance allowance_;
    net::EventLoop loop_;
    std::optional<PagePort> page_port_;  // These two outlive the workers, which use them.
    std::optional<Chronicler> chronicler_;
    Workers workers_;
    Waiters waiters_{loop_, workers_};
    HttpServer http_;
    db::HintBus::Subscription subscription_;
    std::jthread thread_;
};

}  // namespace htcgrid::server
