// The launcher runs the tasks that a dispatcher sends, and keeps each result until it is acknowledged.
//
// A task goes from InputCache (waiting for files) to the Backlog (waiting for a slot) to the Runner
// (running) to HeldResults (its ending is in doubt) to ResultFiles (its output is being added to a file) to
// the Outbox. None of these needs the connection, so tasks run on while it is down, until the time
// offline_limit.
#pragma once

#include <map>
#include <optional>

#include "launcher/node/addition_forwarder.hpp"
#include "launcher/node/backlog.hpp"
#include "launcher/node/dispatcher_connection.hpp"
#include "launcher/node/input_cache.hpp"
#include "launcher/node/machine.hpp"
#include "launcher/node/outbox.hpp"
#include "launcher/node/result_files.hpp"
#include "libhtcgrid/base/gpus.hpp"

namespace htcgrid::node {

struct LauncherOptions {
    std::string host;
    NodeResources resources;
    fs::path scratch;  ///< An empty directory that only this launcher uses.
    fs::path record_directory;
    Duration idle_timeout{};                ///< An idle launcher exits after this long without a dispatcher.
    std::optional<Duration> start_timeout;  ///< This replaces `idle_timeout` until the first contact.
    std::optional<Clock::time_point> deadline;
    Environment task_defaults;
    Environment task_prefixes;
    bool is_shared = false;
    bool is_in_allocation = false;  ///< This is taken as true at every site but the local one.
    bool is_warned_of_end = false;  ///< Whether `pause` is called before the allocation ends.
    std::string token_prefix;       ///< The guard identifies the launcher by this prefix.
    /// In a job's own allocation, the HOST:PORT at which its peers can reach the task.
    std::string contact;
    std::string task_socket{};  ///< The abstract Unix socket at which tasks add to their jobs.
    std::string gpu_variable = nvidia_variable;  ///< The variable that selects a task's GPUs.
};

class Launcher {
public:
    Launcher(Machine& machine, LauncherOptions options);

    /// Stops the tasks, returns them to the dispatcher and then exits, because the allocation is ending.
    void terminate();
    /// Starts no task and sends no result for a moment, because the allocation may be about to end.
    void pause();

    /// Takes a connection to `task_socket`.
    void accept_task_connection(const std::shared_ptr<net::Channel>& channel) { additions_.accept(channel); }

    /// Whether a dispatcher may still count some task as ours.
    [[nodiscard]] bool may_have_claims() const;

    /// Why the launcher had to exit. This is empty if it was asked to, or if its time was up.
    [[nodiscard]] const std::optional<std::string>& failure() const { return failure_; }

private:
    struct KnownJob {
        std::shared_ptr<const SharedDescription> shared;
        std::string owner;
    };

    void fill_hello(wire::Hello& hello);
    void receive(const wire::FromDispatcher& message);
    void handle_welcome(const wire::Welcome& welcome);
    void handle_orders(const wire::Orders& orders);
    void remember(const wire::Job& job);
    void accept(const wire::Assignment& assignment);
    void take_piece(const wire::FilePiece& piece);
    [[nodiscard]] std::set<std::string> needed_inputs();
    void handle_upload_reply(const wire::UploadReply& reply);
    void send_upload();
    void extend_offline_deadline();
    void withdraw(const google::protobuf::RepeatedPtrField<wire::AttemptId>& attempts,
                  std::optional<wire::Ending> if_running);
    void leave(const std::string& cause);
    void give_back_if(const std::function<bool(const AttemptKey&)>& is_unwanted);
    void give_up(const std::string& cause);

    [[nodiscard]] bool may_start_tasks();
    void advance();
    void send_requests();
    void update_lent_cores();
    void finish(wire::Result result, const Task& task, PendingOutputs outputs);
    void hold(EndedTask task);
    void release_due(Clock::time_point time);
    void release(EndedTask task);
    void schedule_report(bool is_urgent, bool is_failure);
    void exit_if_done();
    [[nodiscard]] bool is_idle() const;
    [[nodiscard]] bool is_paused() const { return is_retiring_ || time_.now() < paused_until_; }
    void fail_to_start(const AttemptKey& attempt, const std::string& cause);
    void report();
    void send_heartbeat();
    void for_each_task(const std::function<void(const Task&)>& visit);

    Machine& machine_;
    net::TimeSource& time_ = machine_.time();
    LauncherOptions options_;
    ResourceSet capacity_ = options_.resources.capacity();
    std::map<JobId, KnownJob> jobs_;
    std::set<AttemptKey> stale_;        ///< Stale attempts that were still being killed at the last check.
    std::set<AttemptKey> interrupted_;  ///< The attempts that the deadline of a drain has stopped.
    HeldResults held_;
    std::vector<wire::Result> free_slots_;  ///< Held results whose free slots are not yet reported.
    AdditionForwarder additions_{options_.task_socket, [this] { send_requests(); },
                                 [this] { update_lent_cores(); }};
    InputCache input_cache_;
    Backlog backlog_;
    std::unique_ptr<Runner> runner_;
    Outbox outbox_;
    ResultFiles files_;
    DispatcherConnection dispatcher_;

    std::uint64_t sequence_ = 0;
    Clock::time_point reported_at_;  ///< When the last Hello or report was sent.
    Duration offline_limit_{};
    Clock::time_point offline_deadline_ = Clock::time_point::max();
    Clock::time_point paused_until_;
    bool has_been_welcomed_ = false;
    bool is_retiring_ = false;  ///< Whether it takes no more tasks, and exits once it is idle.
    bool is_terminated_ = false;
    Clock::duration round_trip_{};  ///< The longest that a recent report has waited for its answer.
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
    net::Timer holding_timer_;
    net::Timer release_timer_;
    Clock::time_point release_until_;
    net::Timer pause_timer_;
    net::Timer deadline_timer_;
    net::Timer exit_timer_;
    net::Timer upload_timer_{time_, [this] { send_upload(); }};
    net::Timer upload_retry_timer_{time_, [this] {
                                       outbox_.uploads().rewind();
                                       send_upload();
                                   }};
};

}  // namespace htcgrid::node
