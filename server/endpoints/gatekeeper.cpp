#include "server/endpoints/gatekeeper.hpp"

#include "server/endpoints/gram5_listener.hpp"

namespace htcgrid::server {
namespace {

constexpr int gram5_workers = 3;

}  // namespace

Gatekeeper::Gatekeeper(const Gateway::Options& https, std::uint16_t port, db::HintBus& hints)
    : rate_limit_{https.api.rate_limit},
      context_{https.grid_context, port, std::get<TlsEndpoint>(https.endpoint).credential.chain.front()},
      authenticator_{https.security, false, https.api.admits},
      workers_{gram5_workers, https.conninfo, [&hints](const db::Hint& hint) { hints.publish(hint); }},
      listener_{listen_for_gram5(
          loop_,
          TlsEndpoint{Address{https.api.settings.grid.listen, port},
                      std::get<TlsEndpoint>(https.endpoint).credential},
          [this](const gram5::Request& request, const Peer& peer, const Gram5Respond& respond) {
              workers_.submit([this, request, peer, respond](store::Database& database) {
                  respond(serve(request, peer, database));
              });
          })},
      thread_{[this](const std::stop_token& stop) {
          const std::stop_callback on_stop{stop, [this] { loop_.stop(); }};
          loop_.run();
      }} {}

gram5::Reply Gatekeeper::serve(const gram5::Request& request, const Peer& peer, store::Database& database) {
    const Request envelope{.peer = std::make_shared<Peer>(peer)};
    const RequestIdentity sender{authenticator_, anonymous_limit_, envelope, database.connection()};
    gram5::Reply reply;
    const auto error = failure_of([&] {
        const gram5::Client client{peer.address, peer.chain, sender.caller()};
        if (rate_limit_) rate_limit_->charge(client.caller.account(), Clock::now());
        try {
            reply = gram5::answer(context_, database, client, request);
        } catch (const gram::GramError& coded) {
            reply = gram5::refusal(request, coded);
        }
    });
    return error ? gram5::refusal(request, *error) : reply;
}

}  // namespace htcgrid::server
