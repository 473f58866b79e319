// Asio's event loop behind a small face, so that few files pay to compile it.
#pragma once

#include <chrono>
#include <functional>
#include <initializer_list>
#include <memory>

namespace boost::asio {
class io_context;
}

namespace htcgrid::net {

class EventLoop {
public:
    EventLoop();
    EventLoop(const EventLoop&) = delete;
    EventLoop& operator=(const EventLoop&) = delete;
    ~EventLoop();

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

/// Calls its function once for each time that it is set. It goes by the monotonic clock.
class Timer {
public:
    using Clock = std::chrono::steady_clock;

    Timer(EventLoop& loop, std::function<void()> on_expiry);
    Timer(const Timer&) = delete;
    Timer& operator=(const Timer&) = delete;
    ~Timer();

    void set(Clock::duration delay);
    /// Leaves an earlier setting alone.
    void set_within(Clock::duration delay);
    void cancel();

private:
    struct State;
    std::shared_ptr<State> state_;
};

}  // namespace htcgrid::net
