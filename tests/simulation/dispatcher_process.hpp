// A real dispatcher in a process that can fail, and the connections to it.
#pragma once

#include <memory>

#include "launcher/dispatcher/dispatcher.hpp"
#include "launcher/wire/channel.hpp"
#include "tests/simulation/world.hpp"

namespace htcgrid::simulation {

class DispatcherProcess;

/// A launcher's end of a connection. As with TLS, the messages that do arrive arrive in order.
class SimulatedChannel final : public net::Channel, public std::enable_shared_from_this<SimulatedChannel> {
public:
    SimulatedChannel(World& world, Process& launcher, DispatcherProcess& service)
        : world_{world}, launcher_{launcher}, dispatcher_{service} {}

    void start(Handlers handlers) override;
    void send(std::string_view bytes) override;
    [[nodiscard]] std::int64_t unsent_bytes() const override { return 0; }
    void set_message_limit(std::size_t /*bytes*/) override {}
    void close() override;
    void finish() override { close(); }

    // The dispatcher's end calls this. With no bytes it closes the connection.
    void send_to_launcher(std::optional<std::string> bytes);

    // These inject faults.
    void fall_silent() { is_silent_ = true; }
    void stall(Duration time);
    void reset();
    /// Sends an earlier report again, on this connection.
    void repeat(const wire::Report& report);

    std::function<void(const wire::Report&)> on_report;

private:
    void send_to_dispatcher(std::optional<wire::FromLauncher> message);
    Clock::time_point next_arrival(Clock::time_point& last);

    World& world_;
    Process& launcher_;
    DispatcherProcess& dispatcher_;
    dispatcher::ConnectionId id_{};
    Handlers handlers_;
    Clock::time_point last_to_dispatcher_;
    Clock::time_point last_to_launcher_;
    bool is_silent_ = false;
    bool is_closed_ = false;
};

class DispatcherProcess final : public dispatcher::MessageSender {
public:
    /// `on_failure` is called whenever the dispatcher has had to drop its launchers.
    DispatcherProcess(World& world, Settings settings, std::function<void(const Error&)> on_failure)
        : process{world}, world_{world}, settings_{std::move(settings)}, on_failure_{std::move(on_failure)} {}

    void start();
    void kill();
    void on_hint(const db::Hint& hint);

    /// Returns nothing if the dispatcher is down.
    std::optional<dispatcher::ConnectionId> accept(std::shared_ptr<SimulatedChannel> channel);
    void arrive(dispatcher::IncomingMessage arrival);

    void send(dispatcher::ConnectionId connection, const wire::FromDispatcher& message) override;
    void close(dispatcher::ConnectionId connection) override;

    Process process;

private:
    void step_at(Clock::time_point time);
    void step();

    World& world_;
    Settings settings_;
    std::function<void(const Error&)> on_failure_;
    std::unique_ptr<dispatcher::Dispatcher> dispatcher_;
    std::map<dispatcher::ConnectionId, std::shared_ptr<SimulatedChannel>> channels_;
    std::int64_t connections_ = 0;
    std::vector<dispatcher::IncomingMessage> inbox_;
    db::Hint hint_;
    Clock::time_point next_step_ = Clock::time_point::max();
};

}  // namespace htcgrid::simulation
