#include "launcher/node/dispatcher_connection.hpp"

#include <algorithm>

#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/framing.hpp"

namespace htcgrid::node {
namespace {

using namespace std::chrono_literals;

constexpr Clock::duration welcome_timeout = 10s;
constexpr Clock::duration min_backoff = 50ms;
constexpr Clock::duration max_backoff = 3s;

/// The clock counts nanoseconds, and a greater time would overflow it.
void bound_times(wire::Welcome& welcome) {
    const auto bounded = [](std::int64_t milliseconds) {
        return std::clamp<std::int64_t>(milliseconds, 0, std::chrono::years{50} / 1ms);
    };
    welcome.set_lease_ms(bounded(welcome.lease_ms()));
    if (welcome.has_time_left_ms()) welcome.set_time_left_ms(bounded(welcome.time_left_ms()));
    welcome.set_offline_limit_ms(bounded(welcome.offline_limit_ms()));
    auto& rules = *welcome.mutable_rules();
    rules.set_kill_grace_ms(bounded(rules.kill_grace_ms()));
    rules.set_file_patience_ms(bounded(rules.file_patience_ms()));
}

}  // namespace

DispatcherConnection::DispatcherConnection(Machine& machine, std::string token_prefix, Handlers handlers)
    : machine_{machine},
      handlers_{std::move(handlers)},
      token_prefix_{std::move(token_prefix)},
      token_{token_prefix_ + random_token()},
      longest_silence_{welcome_timeout},
      connect_timer_{machine.time(), [this] { connect(); }},
      silence_timer_{machine.time(), [this] { check_silence(); }} {
    connect_timer_.set({});
}

void DispatcherConnection::send(const wire::FromLauncher& message) {
    channel_->send(message.SerializeAsString());
}

void DispatcherConnection::connect() {
    try {
        ticket_ = machine_.current_ticket();
    } catch (const Error& error) {
        handlers_.on_rejection(error.what());
        return;
    }
    dispatcher_ %= ticket_.dispatchers.size();
    channel_ = machine_.connect(ticket_.dispatchers[dispatcher_], ticket_.certificate);
    channel_->start({.on_message = [this](std::string_view bytes) { receive(bytes); },
                     .on_close = [this](const std::string& cause) { retry(cause); }});
    wire::FromLauncher message;
    wire::Hello& hello = *message.mutable_hello();
    hello.set_protocol(net::protocol_version);
    hello.set_partition(static_cast<std::int64_t>(ticket_.partition));
    hello.set_secret(ticket_.secret);
    hello.set_token(token_);
    hello.set_session(++session_);
    handlers_.fill_hello(hello);
    send(message);
    silence_timer_.set(std::min(welcome_timeout, longest_silence_));
}

void DispatcherConnection::receive(std::string_view bytes) {
    wire::FromDispatcher message;
    if (!message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
        retry("it sent a malformed message");
        return;
    }
    last_heard_ = machine_.time().now();
    if (message.has_refusal() && message.refusal().lease_expired()) {
        // With a new token the launcher will learn that all its tasks are stale.
        token_ = token_prefix_ + random_token();
        retry("it refused this launcher: " + message.refusal().message());
    } else if (message.has_refusal()) {
        disconnect();
        handlers_.on_rejection("the dispatcher refused this launcher: " + message.refusal().message());
    } else {
        if (message.has_welcome()) {
            bound_times(*message.mutable_welcome());
            log::info("connected to {}", to_string(ticket_.dispatchers[dispatcher_]));
            is_up_ = true;
            failures_ = 0;
            // This leaves time to find another dispatcher before the lease runs out.
            longest_silence_ = std::chrono::milliseconds{message.welcome().lease_ms()} / 2;
            silence_timer_.set(longest_silence_);
        }
        handlers_.on_message(message);
    }
}

void DispatcherConnection::check_silence() {
    if (is_up_ && silence() < longest_silence_) {
        silence_timer_.set(longest_silence_ - silence());
    } else {
        retry("it does not answer");
    }
}

void DispatcherConnection::disconnect() {
    is_up_ = false;
    channel_->close();
    silence_timer_.cancel();
}

void DispatcherConnection::retry(const std::string& cause) {
    complain_(fmt::format("no contact with {}: {}", to_string(ticket_.dispatchers[dispatcher_]), cause));
    disconnect();
    ++dispatcher_;
    // The backoff grows with each round of the list, and is random so that launchers do not reconnect
    // together.
    const std::size_t rounds = std::min<std::size_t>(failures_++ / ticket_.dispatchers.size(), 10);
    const Clock::duration most = std::min({min_backoff * (1U << rounds), max_backoff, longest_silence_ / 2});
    connect_timer_.set(machine_.jitter(most / 4, most));
}

}  // namespace htcgrid::node
