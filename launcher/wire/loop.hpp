// Asio's event loop behind a small face, so that few files pay to compile it.
#pragma once

#include <functional>
#include <initializer_list>
#include <memory>

#include "launcher/wire/timer.hpp"

namespace boost::asio {
class io_context;
}

namespace htcgrid::net {

class EventLoop final : public Timekeeper {
public:
    EventLoop();
    ~EventLoop() override;

    [[nodiscard]] Clock::time_point now() const override { return Clock::now(); }
    [[nodiscard]] std::unique_ptr<Alarm> make_alarm() override;

    /// Until `stop`.
    void run();
    // These two may be called from any thread.
    void stop();
    void post(std::function<void()> work);

    void on_signals(std::initializer_list<int> signals, std::function<void(int)> handler);
    [[nodiscard]] boost::asio::io_context& context();

private:
    struct Parts;
    std::unique_ptr<Parts> parts_;
};

}  // namespace htcgrid::net
