#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>

#include "launcher/node/guest_gate.hpp"
#include "launcher/node/slots.hpp"
#include "launcher/node/task.hpp"
#include "launcher/wire/channel.hpp"
#include "libhtcgrid/system/process.hpp"
#include "schemas/shepherd.pb.h"

namespace htcgrid::node {

/// The running tasks, each under a shepherd, and the slots that they occupy. One look at /proc serves
/// to watch the memory of them all.
class Flock {
public:
    struct Handlers {
        std::function<void(wire::Chunk)> on_chunk;
        /// The task's processes are gone, and its slots are free.
        std::function<void(wire::Result, int cores)> on_result;
    };

    struct Running {
        Task task;
        Allotment allotment;
        Clock::time_point started;
        bool is_announced = false;
        std::int64_t peak_memory = 0;
        int looks_over_limit = 0;
        GuestGate gate;
        /// By then a guest that has not finished is killed from outside.
        Clock::time_point overdue_at = Clock::time_point::max();
    };

    Flock(net::EventLoop& loop, NodeResources resources, Handlers handlers);

    void set_up(wire::NodeSetup setup, std::optional<Clock::time_point> deadline) {
        setup_ = std::move(setup);
        deadline_ = deadline;
    }

    /// False if there is no room for it now. Throws if no shepherd can be started.
    bool try_start(const Task& task);
    void stop_if(const std::function<bool(const AttemptKey&)>& is_unwanted, wire::Ending cause);

    void renew_credential(const AttemptKey& attempt, const std::string& proxy);

    [[nodiscard]] bool is_idle() const { return idle_.size() == shepherds_.size(); }
    void for_each(const std::function<void(Running&)>& visit);

private:
    /// Not its pid, which can be used again while its socket is still open.
    enum class ShepherdId : std::int64_t {};

    struct Shepherd {
        pid_t pid = 0;
        std::string guest;
        std::shared_ptr<net::Channel> channel;
        std::shared_ptr<const wire::Command> command;  ///< The one that it has been told.
        std::optional<Running> running;
    };

    /// It is then no longer among the idle.
    Shepherd& engage_shepherd(const std::string& guest);
    Shepherd& start_shepherd(const std::string& guest);
    void stop(Shepherd& shepherd, wire::Ending cause);
    void receive(ShepherdId id, std::string_view bytes);
    void finish(const Running& running, wire::Result result);
    void bury(ShepherdId id, const char* cause);
    void kill_strays(const std::string& guest);
    void look_at_memory();

    net::EventLoop& loop_;
    NodeResources resources_;
    Handlers handlers_;
    Slots slots_;
    wire::NodeSetup setup_;
    std::optional<Clock::time_point> deadline_;
    std::map<ShepherdId, Shepherd> shepherds_;
    std::vector<ShepherdId> idle_;
    std::int64_t started_ = 0;
    std::set<std::string> known_guests_;
    net::Timer memory_timer_;
    Clock::duration last_look_cost_{};
};

}  // namespace htcgrid::node
