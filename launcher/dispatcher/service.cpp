#include "launcher/dispatcher/service.hpp"

#include <condition_variable>
#include <future>
#include <thread>
#include <utility>

#include "launcher/dispatcher/dispatcher.hpp"
#include "launcher/dispatcher/request_workers.hpp"
#include "libhtcgrid/base/framing.hpp"
#include "libhtcgrid/store/service_health.hpp"

namespace htcgrid::dispatcher {
namespace {

using namespace std::chrono_literals;

constexpr auto hello_timeout = 10s;
/// Some wait for the disk while others send input files.
constexpr int transfer_threads = 3;

/// Returns how many descriptors launchers may not use, since the database, the API and the logs need them.
std::int64_t reserved_descriptors(std::int64_t limit) {
    return std::clamp<std::int64_t>(limit / 4, 24, 1024);
}

wire::FromLauncher::BodyCase answered_kind(const wire::FromDispatcher& answer) {
    using Kind = wire::FromLauncher;
    if (answer.orders().acknowledged() != 0) return Kind::kReport;
    if (answer.has_piece()) return Kind::kPieceRequest;
    if (answer.has_addition_reply()) return Kind::kAddition;
    if (answer.has_upload_reply()) return Kind::kUpload;
    return answer.has_cache_reply() ? Kind::kCacheCheck : Kind::BODY_NOT_SET;
}

/// The messages and hints that the database thread has not taken yet.
class Inbox {
public:
    void put(IncomingMessage incoming) {
        const std::scoped_lock lock{mutex_};
        incoming_messages_.push_back(std::move(incoming));
        changed_.notify_one();
    }

    void put(const db::Hint& hint) {
        if (!hint.work && !hint.pending_actions && !hint.purged_inputs) return;
        const std::scoped_lock lock{mutex_};
        // A step ends by looking for work, so it can ignore the hints that it has caused itself.
        hint_.merge({.work = hint.work && std::this_thread::get_id() != reader_,
                     .pending_actions = hint.pending_actions,
                     .purged_inputs = hint.purged_inputs,
                     .all_jobs = hint.all_jobs && hint.pending_actions});
        if (!hint_.empty()) changed_.notify_one();
    }

    std::pair<std::vector<IncomingMessage>, db::Hint> take(Clock::time_point deadline,
                                                           const std::stop_token& stop) {
        std::unique_lock lock{mutex_};
        reader_ = std::this_thread::get_id();
        changed_.wait_until(lock, stop, deadline,
                            [&] { return !incoming_messages_.empty() || !hint_.empty(); });
        return {std::exchange(incoming_messages_, {}), std::exchange(hint_, {})};
    }

private:
    std::mutex mutex_;
    std::condition_variable_any changed_;
    std::vector<IncomingMessage> incoming_messages_;
    db::Hint hint_;
    std::thread::id reader_;
};

/// Owns the launchers' connections. `send` and `close` may be called from any thread.
class ConnectionTable final : public MessageSender {
public:
    ConnectionTable(net::EventLoop& loop, Inbox& inbox) : loop_{loop}, inbox_{inbox} {}

    void accept(const std::shared_ptr<net::Channel>& channel, const std::string& peer) {
        const std::int64_t most = descriptors_ - reserved_descriptors(descriptors_);
        if (std::ssize(connections_) >= most) {
            complain_of_limit_(fmt::format(
                "turning launchers away: {} are connected, and the limit on open files is {}. Raise it "
                "(ulimit -n), or start another dispatcher",
                most, descriptors_));
            return;
        }
        const auto id = ConnectionId{++last_id_};
        Connection& entry = connections_[id];
        entry.channel = channel;
        entry.address = peer;
        entry.timeout = std::make_unique<net::Timer>(loop_, [this, id] { disconnect(id); });
        entry.timeout->set(hello_timeout);
        channel->set_message_limit(net::largest_hello);
        channel->start({.on_message = [this, id](std::string_view bytes) { receive(id, bytes); },
                        .on_close =
                            [this, id, peer](const std::string& cause) {
                                if (!connections_.at(id).has_sent_message)
                                    complain_(fmt::format("a connection from {} failed: {}", peer, cause));
                                disconnect(id);
                            }});
    }

    void send(ConnectionId connection, const wire::FromDispatcher& message) override {
        loop_.post([this, connection, bytes = message.SerializeAsString(), is_welcome = message.has_welcome(),
                    answered = answered_kind(message)] {
            const auto entry = connections_.find(connection);
            if (entry == connections_.end()) return;
            if (is_welcome) {
                entry->second.timeout.reset();
                entry->second.channel->set_message_limit(net::largest_message);
            }
            entry->second.awaited.erase(answered);
            entry->second.channel->send(bytes);
        });
    }

    void close(ConnectionId connection) override {
        loop_.post([this, connection] {
            const auto entry = connections_.find(connection);
            if (entry == connections_.end()) return;
            // A stopped peer reads nothing, so the remaining messages get only a short time to be sent.
            entry->second.channel->finish();
            entry->second.timeout =
                std::make_unique<net::Timer>(loop_, [this, connection] { disconnect(connection); });
            entry->second.timeout->set(200ms);
        });
    }

private:
    struct Connection {
        std::shared_ptr<net::Channel> channel;
        std::string address;
        std::unique_ptr<net::Timer> timeout;  // This timer runs until the launcher is admitted.
        bool has_sent_message = false;
        std::set<wire::FromLauncher::BodyCase> awaited;  // The kinds of message that have not been answered.

        /// Returns whether the protocol allows this message now. A launcher has one message of each kind in
        /// flight at a time, and reads the answers, so no peer can fill the dispatcher's memory.
        bool allows(const wire::FromLauncher& message) {
            if (message.has_hello()) return true;
            if (!awaited.insert(message.body_case()).second) return false;
            return message.has_report() || std::cmp_less(channel->unsent_bytes(), net::largest_message);
        }
    };

    void receive(ConnectionId id, std::string_view bytes) {
        Connection& entry = connections_.at(id);
        const bool is_out_of_turn = std::exchange(entry.has_sent_message, true) && entry.timeout;
        wire::FromLauncher message;
        if (is_out_of_turn || !message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())) ||
            !entry.allows(message)) {
            disconnect(id);
        } else {
            std::string address = message.has_hello() ? entry.address : "";
            inbox_.put({id, std::move(message), std::move(address)});
        }
    }

    void disconnect(ConnectionId id) {
        const auto entry = connections_.extract(id);
        if (!entry) return;
        entry.mapped().channel->close();
        if (entry.mapped().has_sent_message) inbox_.put(IncomingMessage{.connection = id});
    }

    net::EventLoop& loop_;
    Inbox& inbox_;
    std::int64_t descriptors_ = raise_descriptor_limit();
    std::int64_t last_id_ = 0;
    std::map<ConnectionId, Connection> connections_;
    log::RateLimitedWarning complain_;
    log::RateLimitedWarning complain_of_limit_;
};

}  // namespace

class Service::Impl {
public:
    Impl(const Options& options, db::HintBus& hints)

        : database_{options.conninfo, [&hints](const db::Hint& hint) { hints.publish(hint); },
                    stall_limit_for(*options.settings.get())},
          identity_{options.identity},
          listener_{loop_, options.address, identity_, on_accept_},
          subscription_{hints.subscribe([this](const db::Hint& hint) { inbox_.put(hint); })},
          network_thread_{[this](const std::stop_token& stop) {
              const std::stop_callback on_stop{stop, [this] { loop_.stop(); }};
              loop_.run();
          }},
          database_thread_{[this, options](const std::stop_token& stop) { serve(options, stop); }} {}

    [[nodiscard]] std::uint16_t port() const { return listener_.port(); }

    void listen_also(const std::string& host) {
        const auto task = std::make_shared<std::packaged_task<void()>>(
            [&] { more_listeners_.try_emplace(host, loop_, Address{host, port()}, identity_, on_accept_); });
        loop_.post([task] { (*task)(); });
        task->get_future().get();
    }

private:
    void serve(const Options& options, const std::stop_token& stop) {
        std::shared_ptr<const Settings> settings = options.settings.get();
        Dispatcher dispatcher{database_, *settings, connections_, options.sealing_secret};
        const auto announce = [this](const db::Hint& hint) { database_.announce(hint); };
        RequestWorkers additions{1, options.conninfo, announce, options.settings, connections_};
        RequestWorkers transfers{transfer_threads, options.conninfo, announce, options.settings,
                                 connections_};
        dispatcher.on_request([&](LauncherRequest request) {
            (request.message.has_addition() ? additions : transfers).put(std::move(request));
        });
        for (Clock::time_point next; !stop.stop_requested();) {
            auto [incoming_messages, hint] = inbox_.take(next, stop);
            if (auto current = options.settings.get(); current != settings) {
                settings = std::move(current);
                dispatcher.set_settings(*settings);
            }
            dispatcher.set_paused(options.is_disk_full());
            next = dispatcher.step(std::move(incoming_messages), hint, Clock::now());
            health_.report(dispatcher.last_failure());
            // Such a hint follows a restart of PostgreSQL, which an idle dispatcher would notice only later.
            if (hint.all_jobs) health_.reconnect();
        }
    }

    store::Database database_;
    store::ServiceHealth health_{database_.connection(), Outage::dispatcher};

    net::EventLoop loop_;
    Inbox inbox_;
    ConnectionTable connections_{loop_, inbox_};
    net::TlsListener::OnAccept on_accept_ = [this](const auto& channel, const std::string& peer) {
        connections_.accept(channel, peer);
    };
    net::TlsIdentity identity_;
    net::TlsListener listener_;
    std::map<std::string, net::TlsListener> more_listeners_;
    db::HintBus::Subscription subscription_;
    std::jthread network_thread_;
    std::jthread database_thread_;
};

Service::Service(const Options& options, db::HintBus& hints)
    : impl_{std::make_unique<Impl>(options, hints)} {}

Service::~Service() = default;

void Service::listen_also(const std::string& host) {
    impl_->listen_also(host);
}

std::uint16_t Service::port() const {
    return impl_->port();
}

}  // namespace htcgrid::dispatcher
