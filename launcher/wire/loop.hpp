// Asio's event loop behind a small interface, so that few files have to compile Asio.
#pragma once

#include <functional>
#include <initializer_list>
#include <memory>

#include "launcher/wire/timer.hpp"

namespace boost::asio {
class io_context;
}

namespace htcgrid::net {

class EventLoop final : public TimeSource {
public:
    EventLoop();
    ~EventLoop() override;

    [[nodiscard]] Clock::time_point now() const override { return Clock::now(); }
    [[nodiscard]] std::unique_ptr<Alarm> make_alarm() override;

    /// Runs the loop until `stop` is called.
    void run();
    // These two may be called from any thread.
    void stop();
    void post(std::function<void()> work);

    void on_signals(std::initializer_list<int> signals, std::function<void(int)> handler);
    [[nodiscard]] boost::asio::io_context& context();

private:
    struct Impl;
    std::unique_ptr<Impl> impl_;
};

}  // namespace htcgrid::net
