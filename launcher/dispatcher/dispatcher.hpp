// Stands between launchers and the task table. Whatever arrived during one transaction goes into the
// next, which records every report and claims the tasks to replace them: under load a commit serves
// many tasks, and a lone task waits for nothing.
//
// Nothing is acknowledged or handed out before it is committed. If a transaction fails, even with its
// outcome unknown, every launcher is disconnected; each then says again what it holds.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "launcher/dispatcher/peer.hpp"
#include "launcher/dispatcher/silence_watch.hpp"
#include "libhtcgrid/config/log.hpp"
#include "libhtcgrid/config/settings.hpp"
#include "libhtcgrid/store/database.hpp"

namespace htcgrid::dispatcher {

enum class ConnectionId : std::int64_t {};

struct Arrival {
    ConnectionId connection{};
    std::optional<wire::FromLauncher> message;  ///< Absent when the connection has closed.
};

class Outlet {
public:
    Outlet() = default;
    Outlet(const Outlet&) = delete;
    Outlet& operator=(const Outlet&) = delete;
    virtual ~Outlet() = default;

    virtual void send(ConnectionId connection, const wire::FromDispatcher& message) = 0;
    /// After what has been sent.
    virtual void close(ConnectionId connection) = 0;
};

class Dispatcher {
public:
    Dispatcher(store::Database& database, Settings settings, Outlet& outlet, std::string sealing_secret = {})
        : database_{database},
          settings_{std::move(settings)},
          outlet_{outlet},
          sealing_secret_{std::move(sealing_secret)} {}

    /// Returns when it is to be called again if nothing arrives before.
    Clock::time_point step(const std::vector<Arrival>& arrivals, const db::Hint& hint, Clock::time_point now);

    /// While it is set, results are recorded and orders passed on, but no task is handed out.
    void set_paused(bool is_paused) { is_paused_ = is_paused; }

    /// What made it drop its launchers in the last step, if anything did.
    [[nodiscard]] const std::optional<Error>& last_failure() const { return last_failure_; }

private:
    struct Round;
    using Reports = std::vector<std::pair<ConnectionId, const wire::Report*>>;

    [[nodiscard]] bool is_idle() const;
    [[nodiscard]] Clock::time_point next_tick() const;
    void receive(const Arrival& arrival, Reports& reports, Clock::time_point now);
    void greet(ConnectionId connection, const wire::Hello& hello, Clock::time_point now);
    void drop(ConnectionId connection);
    void keep_leases(Clock::time_point now);
    void weigh_streak(Peer& peer, Clock::time_point now);

    void exchange(const Reports& reports, Clock::time_point now);
    void record(store::Ledger& ledger, const Reports& reports, Round& round);
    void claim(store::Ledger& ledger, Round& round, Clock::time_point now);
    [[nodiscard]] std::map<std::string, OwnerShare> owner_shares(
        std::span<const store::RunnableJob> jobs) const;
    void hand_out(const Round& round, std::map<ConnectionId, wire::FromDispatcher>& replies);
    [[nodiscard]] std::string proxy_as_detail(std::string_view sealed);
    void relay_wishes();
    void relay_renewals(Clock::time_point now);

    store::Database& database_;
    Settings settings_;
    Outlet& outlet_;
    std::string sealing_secret_;
    std::map<ConnectionId, Peer> peers_;
    std::map<LauncherId, ConnectionId> connections_;
    std::map<std::string, std::int64_t> owner_turns_;
    std::int64_t turn_ = 0;
    std::set<JobId> contended_;
    SilenceWatch silence_watch_;
    bool has_newcomers_ = false;
    bool has_had_newcomers_ = false;  ///< Since the last tick.
    bool wants_round_ = false;
    Clock::time_point last_tick_;
    Timestamp database_time_;  ///< At that tick.
    std::optional<Clock::time_point> healthy_since_;
    std::optional<Error> last_failure_;
    bool is_paused_ = false;
    log::Complaint complain_;
};

}  // namespace htcgrid::dispatcher
