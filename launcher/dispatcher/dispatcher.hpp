// The dispatcher connects launchers to the task table. All messages that arrive during one transaction go
// into the next, which records every report and claims new tasks for the freed slots. Under load one commit
// serves many tasks, and a lone task does not wait for a batch.
//
// Nothing is acknowledged or assigned before it is committed. If a transaction fails, even with its outcome
// unknown, every launcher is disconnected. Each then reconnects and lists its tasks again.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "launcher/dispatcher/peer.hpp"
#include "launcher/dispatcher/policy_cache.hpp"
#include "launcher/dispatcher/queue_depths.hpp"
#include "launcher/dispatcher/silent_launcher_timeouts.hpp"
#include "libhtcgrid/config/log.hpp"
#include "libhtcgrid/config/settings.hpp"
#include "libhtcgrid/store/database.hpp"

namespace htcgrid::dispatcher {

enum class ConnectionId : std::int64_t {};

struct IncomingMessage {
    ConnectionId connection{};
    std::optional<wire::FromLauncher> message;  ///< This is empty when the connection has closed.
    std::string address{};                      ///< Only a hello has it.
};

/// A message that needs an answer, but is no part of a round.
struct LauncherRequest {
    ConnectionId connection{};
    LauncherId launcher{};
    wire::FromLauncher message;
};

[[nodiscard]] wire::FromDispatcher answer_request(store::Database& database, const Settings& settings,
                                                  LauncherRequest& request);

class MessageSender {
public:
    MessageSender() = default;
    MessageSender(const MessageSender&) = delete;
    MessageSender& operator=(const MessageSender&) = delete;
    virtual ~MessageSender() = default;

    virtual void send(ConnectionId connection, const wire::FromDispatcher& message) = 0;
    /// Closes the connection after the messages that have been sent on it.
    virtual void close(ConnectionId connection) = 0;
};

class Dispatcher {
public:
    Dispatcher(store::Database& database, Settings settings, MessageSender& sender,
               std::string sealing_secret = {})
        : database_{database},
          settings_{std::move(settings)},
          sender_{sender},
          sealing_secret_{std::move(sealing_secret)} {}

    /// Handles the messages and the hint. Returns the time of the next call, if nothing arrives before then.
    Clock::time_point step(std::vector<IncomingMessage> incoming_messages, const db::Hint& hint,
                           Clock::time_point now);

    using OnRequest = std::function<void(LauncherRequest)>;
    /// The handler must see that each request is answered. Without one, `step` answers them itself.
    void on_request(OnRequest handler) { on_request_ = std::move(handler); }

    void set_settings(Settings settings) { settings_ = std::move(settings); }

    /// A paused dispatcher records results and forwards orders, but assigns no task.
    void set_paused(bool is_paused) { is_paused_ = is_paused; }

    /// The error that disconnected all launchers in the last step, if there was one.
    [[nodiscard]] const std::optional<Error>& last_failure() const { return last_failure_; }

private:
    struct Round;
    using Reports = std::vector<std::pair<ConnectionId, const wire::Report*>>;

    /// Asks for a round, and makes that round read the queues from the database again.
    void look_for_work();
    [[nodiscard]] bool is_idle() const;
    [[nodiscard]] Clock::time_point next_tick() const;
    void receive(IncomingMessage& incoming, Reports& reports, Clock::time_point now);
    void admit(ConnectionId connection, const wire::Hello& hello, const std::string& address,
               Clock::time_point now);
    void audit_refusal(const std::string& address, const std::string& detail);
    void drop(ConnectionId connection);
    void maintain_leases(Clock::time_point now);
    void check_for_bad_node(Peer& peer, Clock::time_point now);

    void exchange(const Reports& reports, Clock::time_point now);
    [[nodiscard]] Round commit_round(const Reports& reports, Clock::time_point now);
    void record(store::Ledger& ledger, const Reports& reports, Round& round);
    void claim(store::Ledger& ledger, Round& round, Clock::time_point now);
    [[nodiscard]] ShareState shares_for(db::Connection& connection, std::span<const store::RunnableJob> jobs);
    void send_assignments(Round& round, std::map<ConnectionId, wire::FromDispatcher>& replies);
    [[nodiscard]] std::string open_proxy(std::string_view sealed);
    void forward_pending_actions();
    void follow_command_sites();
    void enforce_drains();
    void sum_up_use();
    void order_cache_checks();
    void forward_renewals(Clock::time_point now);

    store::Database& database_;
    Settings settings_;
    MessageSender& sender_;
    std::string sealing_secret_;
    OnRequest on_request_;
    std::map<ConnectionId, Peer> peers_;
    std::map<LauncherId, ConnectionId> connections_;
    std::map<std::string, std::int64_t> owner_turns_;
    std::int64_t turn_ = 0;
    std::set<JobId> contended_;
    std::set<std::string> refused_addresses_;  ///< Those that have been audited since the last tick.
    PolicyCache policy_;
    store::KnownQueues known_queues_;
    QueueDepths depths_;
    SilentLauncherTimeouts silent_launcher_timeouts_;
    /// The rounds that have recorded reports since the last tick, and how long they have taken.
    std::int64_t rounds_ = 0;
    Clock::duration round_time_{};
    bool has_new_launchers_ = false;
    bool has_new_launchers_since_tick_ = false;  ///< Whether a launcher has connected since the last tick.
    bool wants_round_ = false;
    Clock::time_point last_tick_;
    Timestamp database_time_;  ///< The database's clock at the last tick.
    std::optional<Clock::time_point> healthy_since_;
    std::optional<Error> last_failure_;
    bool is_paused_ = false;
    log::RateLimitedWarning complain_;
};

}  // namespace htcgrid::dispatcher
