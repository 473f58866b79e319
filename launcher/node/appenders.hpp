#pragma once

#include <deque>
#include <map>

#include "launcher/node/runner.hpp"
#include "launcher/node/shepherd_process.hpp"

namespace htcgrid::node {

/// Keeps one shepherd for each account that runs no tasks and only executes orders for shared output files.
/// So the files are written with their owner's rights, and a slow file system blocks neither the launcher nor
/// a slot.
class Appenders {
public:
    Appenders(net::EventLoop& loop, ShepherdStarter& starter) : loop_{loop}, starter_{starter} {}

    /// This implements Runner::finish_files.
    void order(const std::string& guest, const wire::FileOrder& order, const Runner::OnFilesDone& on_done);

    [[nodiscard]] bool has_process(pid_t pid) const;

private:
    struct Appender {
        ShepherdProcess process;
        std::deque<Runner::OnFilesDone> waiting;  ///< The shepherd answers these in order.
    };

    Appender& appender_for(const std::string& guest);
    void receive(const std::string& guest, std::string_view bytes);
    void handle_death(const std::string& guest);

    net::EventLoop& loop_;
    ShepherdStarter& starter_;
    std::map<std::string, Appender> appenders_;
};

}  // namespace htcgrid::node
