#pragma once

#include <deque>
#include <map>

#include "launcher/node/runner.hpp"
#include "launcher/node/shepherd_process.hpp"

namespace htcgrid::node {

/// For each account, one shepherd that runs no tasks and only carries out orders for their shared files. So
/// the files are written with their owner's rights, and a slow file system holds up neither us nor a slot.
class Appenders {
public:
    Appenders(net::EventLoop& loop, ShepherdStarter& starter) : loop_{loop}, starter_{starter} {}

    /// As Runner::finish_files.
    void order(const std::string& guest, const wire::FileOrder& order, const Runner::OnFilesDone& on_done);

    [[nodiscard]] bool has_process(pid_t pid) const;

private:
    struct Appender {
        ShepherdProcess process;
        std::deque<Runner::OnFilesDone> waiting;  ///< It answers in order.
    };

    Appender& appender_for(const std::string& guest);
    void receive(const std::string& guest, std::string_view bytes);
    void lose(const std::string& guest);

    net::EventLoop& loop_;
    ShepherdStarter& starter_;
    std::map<std::string, Appender> appenders_;
};

}  // namespace htcgrid::node
