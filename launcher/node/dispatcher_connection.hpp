#pragma once

#include <functional>
#include <memory>

#include "launcher/node/machine.hpp"
#include "libhtcgrid/base/process.hpp"
#include "libhtcgrid/config/log.hpp"
#include "schemas/launcher.pb.h"

namespace htcgrid::node {

/// Keeps a connection to one of the ticket's dispatchers, and tries the next when that fails or is silent.
class DispatcherConnection {
public:
    struct Handlers {
        /// Fills in the node's resources and the attempts that it holds.
        std::function<void(wire::Hello&)> fill_hello;
        std::function<void(const wire::FromDispatcher&)> on_message;
        /// Called when there is no point in connecting again.
        std::function<void(const std::string& cause)> on_rejection;
    };

    DispatcherConnection(Machine& machine, std::string token_prefix, Handlers handlers);

    /// Whether a dispatcher has welcomed us on the present connection.
    [[nodiscard]] bool is_up() const { return is_up_; }
    [[nodiscard]] Clock::duration silence() const { return machine_.time().now() - last_heard_; }
    void send(const wire::FromLauncher& message);

private:
    void connect();
    void receive(std::string_view bytes);
    void disconnect();
    void retry(const std::string& cause);
    void check_silence();

    Machine& machine_;
    Ticket ticket_;
    Handlers handlers_;
    std::string token_prefix_;
    std::string token_;
    int session_ = 0;
    std::shared_ptr<net::Channel> channel_;
    bool is_up_ = false;
    std::size_t dispatcher_ = 0;
    std::size_t failures_ = 0;
    Clock::duration longest_silence_;
    Clock::time_point last_heard_ = machine_.time().now();
    net::Timer connect_timer_;
    net::Timer silence_timer_;
    log::RateLimitedWarning complain_;
};

}  // namespace htcgrid::node
