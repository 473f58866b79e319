// Runs what a dispatcher sends, and keeps each result until it is acknowledged.
//
// A task goes from Staging (waiting for files) to the Backlog (waiting for a slot) to the Runner
// (running) to the Outbox. None of these needs the connection, so tasks run on while it is down.
#pragma once

#include <map>
#include <optional>

#include "launcher/node/backlog.hpp"
#include "launcher/node/machine.hpp"
#include "launcher/node/outbox.hpp"
#include "launcher/node/staging.hpp"
#include "launcher/node/uplink.hpp"

namespace htcgrid::node {

struct LauncherOptions {
    std::string host;
    NodeResources resources;
    fs::path scratch;  ///< Its own, and empty.
    fs::path overflow_directory;
    Duration patience{};  ///< With nothing running, it leaves after this long without a dispatcher.
    std::optional<Duration> start_patience;  ///< Likewise, before its first contact.
    std::optional<Clock::time_point> deadline;
    Environment task_defaults;
    Environment task_prefixes;
    bool is_shared = false;
    std::string contact;  ///< Of a job's own allocation.
};

class Launcher {
public:
    Launcher(Machine& machine, LauncherOptions options);

    /// Ends its tasks, hands them back, and then exits.
    void leave(const std::string& cause);

    /// Why it had to go, unless it was asked to or its time was up.
    [[nodiscard]] const std::optional<std::string>& failure() const { return failure_; }

private:
    struct KnownJob {
        std::shared_ptr<const wire::Command> command;
        std::string owner;
    };

    void introduce(wire::Hello& hello);
    void receive(const wire::FromDispatcher& message);
    void settle_in(const wire::Welcome& welcome);
    void obey(const wire::Orders& orders);
    void accept(const wire::Assignment& assignment);
    void take_piece(const wire::FilePiece& piece);
    void withdraw(const google::protobuf::RepeatedPtrField<wire::AttemptId>& attempts, bool even_if_running);
    void give_back_if(const std::function<bool(const AttemptKey&)>& is_unwanted);
    void give_up(const std::string& cause);

    void advance();
    void finish(wire::Result result, const Task& task);
    void settle_doubts();
    void fail_to_start(const AttemptKey& attempt, const std::string& cause);
    void report();
    void beat();
    void for_each_task(const std::function<void(const Task&)>& visit);

    Machine& machine_;
    net::Timekeeper& time_ = machine_.time();
    LauncherOptions options_;
    std::map<JobId, KnownJob> jobs_;
    std::vector<std::pair<wire::Result, Clock::time_point>> doubtful_;
    Staging staging_;
    Backlog backlog_;
    std::unique_ptr<Runner> runner_;
    Outbox outbox_;
    Uplink uplink_;

    std::uint64_t sequence_ = 0;
    Clock::time_point reported_at_;
    Clock::duration trip_{};  ///< The longest that a recent report has waited for its answer.
    bool awaits_acknowledgement_ = false;
    bool is_report_due_ = false;
    bool is_leaving_ = false;
    bool has_said_goodbye_ = false;
    std::optional<std::string> failure_;
    Duration heartbeat_ = std::chrono::seconds{1};
    Duration kill_grace_{};

    net::Timer report_timer_;
    net::Timer heartbeat_timer_;
    net::Timer backlog_timer_;
    net::Timer doubt_timer_;
    net::Timer deadline_timer_;
    net::Timer exit_timer_;
};

}  // namespace htcgrid::node
