#include "launcher/wire/loop.hpp"

#include <optional>
#include <utility>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>

namespace htcgrid::net {

namespace asio = boost::asio;
using boost::system::error_code;

namespace {

class LoopAlarm final : public Alarm {
public:
    explicit LoopAlarm(asio::io_context& context) : timer_{context} {}

    void ring_at(TimeSource::Clock::time_point time, std::function<void()> ring) override {
        timer_.expires_at(time);
        timer_.async_wait([ring = std::move(ring)](const error_code&) { ring(); });
    }

private:
    asio::steady_timer timer_;
};

}  // namespace

struct EventLoop::Impl {
    asio::io_context context{1};
    std::optional<asio::signal_set> signals;
    std::function<void(int)> on_signal;

    void await_signal() {
        if (!signals) return;
        signals->async_wait([this](const error_code& error, int signal) {
            if (error) return;
            await_signal();
            on_signal(signal);
        });
    }
};

EventLoop::EventLoop() : impl_{std::make_unique<Impl>()} {}
EventLoop::~EventLoop() = default;

void EventLoop::run() {
    const auto busy = asio::make_work_guard(impl_->context);
    impl_->context.run();
}

void EventLoop::stop() {
    impl_->context.stop();
}

void EventLoop::post(std::function<void()> work) {
    asio::post(impl_->context, std::move(work));
}

void EventLoop::on_signals(std::initializer_list<int> signals, std::function<void(int)> handler) {
    asio::signal_set& set = impl_->signals.emplace(impl_->context);
    for (const int signal : signals) set.add(signal);
    impl_->on_signal = std::move(handler);
    impl_->await_signal();
}

asio::io_context& EventLoop::context() {
    return impl_->context;
}

std::unique_ptr<Alarm> EventLoop::make_alarm() {
    return std::make_unique<LoopAlarm>(impl_->context);
}

}  // namespace htcgrid::net
