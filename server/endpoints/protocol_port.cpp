#include "server/endpoints/protocol_port.hpp"

#include "server/endpoints/session_listener.hpp"
#include "server/http/tls_context.hpp"

namespace htcgrid::server {
namespace {

constexpr int port_workers = 3;

gram::SessionFactory sessions_of(const gram::Protocol& protocol, const Gateway::Options& https,
                                 std::uint16_t port) {
    const auth::Credential& host = std::get<TlsEndpoint>(https.endpoint).credential;
    return protocol.open_port(https.grid_context, {port, host.chain.front(), grid_tls_context(host)});
}

}  // namespace

ProtocolPort::ProtocolPort(const gram::Protocol& protocol, const Gateway::Options& https, std::uint16_t port,
                           db::HintBus& hints)
    : protocol_name_{name_of(protocol.id)},
      rate_limit_{https.api.rate_limit},
      authenticator_{https.grid_users(), false, https.api.admits, https.api.is_admin},
      workers_{port_workers, https.api.is_site_mode, https.conninfo,
               [&hints](const db::Hint& hint) { hints.publish(hint); }},
      listener_{listen_for_sessions(
          loop_, {https.api.settings->grid.listen, port}, sessions_of(protocol, https, port),
          [this](gram::ProtocolSession& session, const Peer& peer, const std::function<void()>& done) {
              workers_.submit(client_key(peer), [this, &session, peer, done](store::Database& database) {
                  serve(session, peer, database);
                  done();
              });
          })},
      thread_{[this](const std::stop_token& stop) {
          const std::stop_callback on_stop{stop, [this] { loop_.stop(); }};
          loop_.run();
      }} {}

void ProtocolPort::serve(gram::ProtocolSession& session, const Peer& peer, store::Database& database) {
    const Request envelope{.peer = std::make_shared<Peer>(peer)};
    const RequestIdentity sender{authenticator_, anonymous_limit_, envelope, database, protocol_name_};
    const auto error = failure_of([&] {
        const gram::AuthenticatedClient client{peer.address, peer.chain, sender.caller()};
        if (rate_limit_) rate_limit_->charge(client.caller.account(), Clock::now());
        session.answer(database, client);
    });
    if (!error) return;
    sender.audit_failure(*error);
    session.refuse_request(*error);
}

}  // namespace htcgrid::server
