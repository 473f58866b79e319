// This file handles connections and leases. The transaction that moves tasks is in exchange.cpp.
#include "launcher/dispatcher/dispatcher.hpp"

#include <algorithm>
#include <utility>

#include "libhtcgrid/base/framing.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/model/site.hpp"
#include "libhtcgrid/store/allocations.hpp"
#include "libhtcgrid/store/audit.hpp"
#include "libhtcgrid/store/counters.hpp"
#include "libhtcgrid/store/share_use.hpp"

namespace htcgrid::dispatcher {
namespace {

using namespace std::chrono_literals;

/// The tables are polled this often even without a hint, since hints can be lost.
constexpr Duration longest_tick = 2s;
constexpr Duration longest_idle_tick = 10s;

wire::Welcome welcome_for(const store::JoinedLauncher& joined_launcher, const Settings& settings) {
    wire::Welcome welcome;
    welcome.set_lease_ms(in_milliseconds(settings.lease));
    if (const auto& longest = joined_launcher.offer.longest_task) {
        welcome.set_time_left_ms(in_milliseconds(*longest + end_margin));
    }
    wire::TaskRules& rules = *welcome.mutable_rules();
    rules.set_site(joined_launcher.offer.site);
    rules.set_kill_grace_ms(in_milliseconds(settings.kill_grace));
    rules.set_captured_bytes(settings.captured_output);
    rules.set_overflow_bytes(settings.overflow_output);
    if (joined_launcher.offer.site != local_site) {
        rules.set_file_patience_ms(in_milliseconds(settings.file_patience));
        welcome.set_offline_limit_ms(in_milliseconds(settings.offline_limit));
    }
    for (const AttemptKey& attempt : joined_launcher.stale) set_id(*welcome.add_stale(), attempt);
    return welcome;
}

}  // namespace

Clock::time_point Dispatcher::step(std::vector<IncomingMessage> incoming_messages, const db::Hint& hint,
                                   Clock::time_point now) {
    const bool is_tick = now >= next_tick();
    last_failure_.reset();
    try {
        Reports reports;
        for (IncomingMessage& incoming : incoming_messages) receive(incoming, reports, now);
        const bool has_new_launchers = std::exchange(has_new_launchers_, false);
        if (is_tick) {
            maintain_leases(now);
            sum_up_use();
            policy_.expire();
            refused_addresses_.clear();
        }
        if (is_tick || hint.work || has_new_launchers) look_for_work();
        if (is_tick || hint.pending_actions || has_new_launchers) follow_command_sites();
        exchange(reports, now);
        if (is_tick || hint.pending_actions || has_new_launchers) {
            forward_pending_actions();
            enforce_drains();
        }
        if (is_tick) forward_renewals(now);
        if (hint.purged_inputs) order_cache_checks();
    } catch (const Error& error) {
        complain_(fmt::format("the dispatcher is pausing: {}", error.what()));
        for (const IncomingMessage& incoming : incoming_messages) sender_.close(incoming.connection);
        while (!peers_.empty()) drop(peers_.begin()->first);
        last_failure_ = error;
        healthy_since_.reset();
        wants_round_ = false;
    }
    if (is_tick) last_tick_ = now;
    return wants_round_ ? now : next_tick();
}

void Dispatcher::look_for_work() {
    wants_round_ = true;
    known_queues_ = {};
}

bool Dispatcher::is_idle() const {
    return std::ranges::all_of(peers_, [&](const auto& entry) {
        return entry.second.is_idle() && entry.second.takes_tasks(last_tick_);
    });
}

Clock::time_point Dispatcher::next_tick() const {
    const bool is_settled = healthy_since_ && last_tick_ - *healthy_since_ >= settings_.lease;
    if (is_settled && is_idle()) return last_tick_ + std::min(longest_idle_tick, settings_.lease / 4);
    return last_tick_ + std::min(longest_tick, settings_.lease / 5);
}

void Dispatcher::receive(IncomingMessage& incoming, Reports& reports, Clock::time_point now) {
    auto& [connection, message, address] = incoming;
    const auto peer = peers_.find(connection);
    const bool is_known = peer != peers_.end();
    if (message && !is_known && message->hello().has_died()) {
        store::confirm_death(database_, message->hello());
        look_for_work();
        // An empty message tells the guard that this is committed.
        sender_.send(connection, {});
        sender_.close(connection);
    } else if (message && !is_known && message->has_hello()) {
        admit(connection, message->hello(), address, now);
    } else if (message && is_known && message->has_report()) {
        // The heartbeat of an idle launcher changes nothing.
        if (!peer->second.is_idle() || peer->second.is_paused()) wants_round_ = true;
        peer->second.apply_report(message->report(), now);
        check_for_bad_node(peer->second, now);
        reports.emplace_back(connection, &message->report());
    } else if (message && is_known && !message->has_hello() &&
               message->body_case() != wire::FromLauncher::BODY_NOT_SET) {
        LauncherRequest request{connection, peer->second.session().launcher, std::move(*message)};
        if (on_request_) return on_request_(std::move(request));
        sender_.send(connection, answer_request(database_, settings_, request));
    } else {
        drop(connection);
    }
}

void Dispatcher::admit(ConnectionId connection, const wire::Hello& hello, const std::string& address,
                       Clock::time_point now) {
    std::variant<store::JoinedLauncher, wire::Refusal> outcome = wire::Refusal{};
    if (hello.protocol() > net::protocol_version) {
        std::get<wire::Refusal>(outcome).set_message("it is newer than the dispatcher: upgrade htcgridd");
    } else if (hello.protocol() < net::protocol_version) {
        std::get<wire::Refusal>(outcome).set_message(
            "it is older than the dispatcher: upgrade htcgrid-launcher");
    } else {
        outcome = store::admit(database_, hello, {settings_.lease, settings_.offline_limit});
    }
    wire::FromDispatcher reply;
    if (const auto* refusal = std::get_if<wire::Refusal>(&outcome)) {
        complain_(fmt::format("refused a launcher on {}: {}", quote(hello.host()), refusal->message()));
        if (!refusal->lease_expired())
            audit_refusal(address, fmt::format("a launcher of partition {}: {}", hello.partition(),
                                               refusal->message()));
        *reply.mutable_refusal() = *refusal;
        sender_.send(connection, reply);
        sender_.close(connection);
        return;
    }
    const auto& joined_launcher = std::get<store::JoinedLauncher>(outcome);
    const LauncherId launcher = joined_launcher.session.launcher;
    if (const auto earlier = connections_.find(launcher); earlier != connections_.end())
        drop(earlier->second);
    peers_.try_emplace(connection, joined_launcher, now);
    connections_[launcher] = connection;
    has_new_launchers_ = has_new_launchers_since_tick_ = true;
    log::info("launcher {} of partition {} is connected from {}, with {} and {}",
              static_cast<std::int64_t>(launcher), hello.partition(), hello.host(),
              count_of(hello.cores(), "core"), count_of(std::ssize(joined_launcher.claims), "task"));
    *reply.mutable_welcome() = welcome_for(joined_launcher, settings_);
    sender_.send(connection, reply);
}

/// Anybody can be refused, and each entry costs a commit, so only so many are written between two ticks.
void Dispatcher::audit_refusal(const std::string& address, const std::string& detail) {
    constexpr std::size_t most_addresses = 32;
    if (refused_addresses_.size() >= most_addresses || !refused_addresses_.insert(address).second) return;
    const AuditEvent event{.action = AuditAction::refused, .detail = detail};
    store::write_audit_entries(database_.connection(), {.address = address, .protocol = "launcher"},
                               {&event, 1});
}

void Dispatcher::order_cache_checks() {
    wire::FromDispatcher order;
    order.mutable_orders()->set_checks_cache(true);
    for (const auto& [connection, peer] : peers_) sender_.send(connection, order);
}

void Dispatcher::drop(ConnectionId connection) {
    sender_.close(connection);
    const auto entry = peers_.extract(connection);
    if (!entry) return;
    connections_.erase(entry.mapped().session().launcher);
    // The launcher keeps its tasks. The controller is woken, since it may now find the launcher dead.
    database_.announce({.partitions = true});
}

void Dispatcher::maintain_leases(Clock::time_point now) {
    std::vector<store::Lease> leases;
    for (const auto& [connection, peer] : peers_) {
        const Duration left = settings_.lease - std::chrono::ceil<Duration>(now - peer.last_heard());
        if (left > Duration{}) leases.push_back({peer.session(), left});
    }
    const store::Renewal renewal = store::renew_leases(database_.connection(), leases);
    std::vector<ConnectionId> gone;
    for (const auto& [connection, peer] : peers_) {
        if (!renewal.current.contains(peer.session().launcher)) gone.push_back(connection);
    }
    for (const ConnectionId connection : gone) drop(connection);

    // If this dispatcher or the database was down, or the database's clock has jumped, leases expired through
    // no launcher's fault. The launchers then get one whole lease to reconnect.
    const Clock::duration database_elapsed = renewal.time - std::exchange(database_time_, renewal.time);
    if (!healthy_since_ || std::max(now - last_tick_, database_elapsed) > settings_.lease / 2)
        healthy_since_ = now;
    if (now - *healthy_since_ < settings_.lease) return;
    while (const int expired = store::expire_leases(database_)) {
        log::warn("{} stopped answering", count_of(expired, "launcher"));
    }
    const auto silent = store::read_silent_launchers(database_.connection());
    for (const store::LauncherSession& session :
         silent_launcher_timeouts_.overdue(silent, settings_.lease, now)) {
        store::write_off_launcher(database_, session);
        log::warn("launcher {} has not returned; its tasks are queued again",
                  static_cast<std::int64_t>(session.launcher));
    }
}

void Dispatcher::check_for_bad_node(Peer& peer, Clock::time_point now) {
    if (settings_.quarantine == Duration{}) return;
    const LauncherId launcher = peer.session().launcher;
    Peer::Detectors& detectors = peer.bad_node_detectors();
    for (auto& [owner, detector] : detectors) {
        if (!detector.is_due() || owner.has_value() != peer.is_shared()) continue;
        const auto other_nodes = store::read_node_failure_stats(
            database_.connection(), launcher, detector.jobs(), detector.min_healthy_run_time());
        if (!detector.evaluate(other_nodes, now)) continue;
        const auto refused = store::quarantine_launcher(database_, launcher, settings_.quarantine, owner);
        look_for_work();
        detectors[refused].suspend_until(now + settings_.quarantine);
        log::warn("launcher {} fails tasks that others do not, and gets none{} for {}",
                  static_cast<std::int64_t>(launcher), refused ? " of " + quote(*refused) : "",
                  format_duration(settings_.quarantine));
    }
}

void Dispatcher::sum_up_use() {
    if (rounds_ == 0) return;
    db::Connection& connection = database_.connection();
    connection.transact([&] {
        store::sum_up_use(connection, settings_.share_half_life);
        store::count_rounds(connection, rounds_, std::chrono::floor<Duration>(round_time_));
    });
    rounds_ = 0;
    round_time_ = {};
}

/// The launchers in a user's own batch job serve the commands that run there, and leave after the last.
void Dispatcher::follow_command_sites() {
    if (std::ranges::none_of(peers_, [](const auto& entry) { return entry.second.serves_commands(); }))
        return;
    for (auto& [launcher, sites] : store::read_command_sites(database_.connection())) {
        const auto connection = connections_.find(launcher);
        if (connection == connections_.end()) continue;
        if (sites.empty()) {
            wire::FromDispatcher message;
            message.mutable_orders()->set_leave(true);
            sender_.send(connection->second, message);
        }
        peers_.at(connection->second).set_command_sites(std::move(sites));
    }
}

/// A drained launcher gives back the tasks that it has not started, and after the deadline the others too.
void Dispatcher::enforce_drains() {
    if (is_idle()) return;
    policy_.request(database_.connection());
    database_.connection().wait();
    policy_.update(database_.connection());
    for (const auto& [connection, peer] : peers_) {
        const Drain* const drain = peer.drain_in(policy_.drains());
        if (drain == nullptr || peer.is_idle()) continue;
        wire::FromDispatcher message;
        wire::Orders& orders = *message.mutable_orders();
        peer.list_tasks(drain->is_overdue ? *orders.mutable_interrupt() : *orders.mutable_recall());
        sender_.send(connection, message);
    }
}

void Dispatcher::forward_pending_actions() {
    if (is_idle()) return;
    std::map<ConnectionId, wire::FromDispatcher> messages;
    for (const auto& [launcher, attempt, action] : store::read_pending_actions(database_.connection())) {
        const auto connection = connections_.find(launcher);
        if (connection == connections_.end()) continue;
        wire::Orders& orders = *messages[connection->second].mutable_orders();
        set_id(action == PendingAction::hold ? *orders.add_recall() : *orders.add_cancel(), attempt);
    }
    for (const auto& [connection, message] : messages) sender_.send(connection, message);
}

/// Each renewed proxy is sent for a few ticks, so that it also reaches a task that was just starting. After a
/// launcher has connected all are sent, since it may have missed any of them.
void Dispatcher::forward_renewals(Clock::time_point now) {
    if (is_idle()) return;
    std::optional<Duration> within = std::chrono::ceil<Duration>(now - last_tick_) + 2 * longest_tick;
    if (std::exchange(has_new_launchers_since_tick_, false)) within.reset();
    for (const auto& [launcher, attempt, sealed_proxy] :
         store::read_renewals(database_.connection(), within)) {
        const auto connection = connections_.find(launcher);
        if (connection == connections_.end()) continue;
        wire::FromDispatcher message;
        wire::Assignment& renewal = *message.mutable_orders()->add_renew();
        set_id(*renewal.mutable_attempt(), attempt);
        renewal.mutable_detail()->set_credential(open_proxy(sealed_proxy));
        sender_.send(connection->second, message);
    }
}

}  // namespace htcgrid::dispatcher
