#include "tests/simulation/node.hpp"

namespace htcgrid::simulation {
namespace {

class ProcessAlarm final : public net::Alarm {
public:
    explicit ProcessAlarm(Process& process) : process_{process} {}
    void ring_at(Clock::time_point time, std::function<void()> ring) override {
        process_.at(time, std::move(ring));
    }

private:
    Process& process_;
};

}  // namespace

Node::Node(World& world, PromiseChecker& checker, std::deque<DispatcherProcess>& dispatchers, Ticket ticket,
           node::LauncherOptions options)
    : world_{world},
      checker_{checker},
      dispatchers_{dispatchers},
      ticket_{std::move(ticket)},
      host_{options.host},
      launcher_{*this, std::move(options)} {}

void Node::terminate() {
    process_.at(now(), [this] { launcher_.terminate(); });
}

void Node::preempt(Duration lag, bool gives_warning) {
    if (gives_warning) process_.at(now(), [this] { launcher_.pause(); });
    world_.at(now(), [this] { tasks_->kill_children(); });
    world_.after(lag, [this] { world_.one_in(4) ? kill() : terminate(); });
}

void Node::kill() {
    kill_launcher();
    tasks_->kill_all();
}

void Node::crash() {
    kill_launcher();
    world_.after(world_.random_up_to(std::chrono::seconds{3}), [this] {
        tasks_->kill_all();
        if (now() >= cut_off_until_ && world_.one_in(2)) report_death();
    });
}

void Node::report_death() {
    wire::FromLauncher message;
    wire::Hello& hello = *message.mutable_hello();
    hello.set_partition(number(ticket_.partition));
    hello.set_secret(ticket_.secret);
    hello.set_token(host_ + " ");
    hello.set_has_died(true);
    const auto channel = std::make_shared<SimulatedChannel>(world_, guard_, dispatchers_.front());
    channel->start({.on_message = [](std::string_view) {}, .on_close = [](const std::string&) {}});
    channel->send(message.SerializeAsString());
}

void Node::kill_launcher() {
    if (!std::exchange(is_alive_, false)) return;
    world_.trace("{} is gone", host_);
    process_.kill();
    tasks_->lose_launcher();
    if (channel_) channel_->close();
}

void Node::cut_off_for(Duration time) {
    cut_off_until_ = std::max(cut_off_until_, now() + time);
    if (channel_) channel_->fall_silent();
}

void Node::repeat_old_reports() {
    for (const wire::Report& report : sent_reports_) {
        if (world_.one_in(2)) channel_->repeat(report);
    }
}

std::shared_ptr<net::Channel> Node::connect(const Address& address, const std::string& /*certificate*/) {
    channel_ = std::make_shared<SimulatedChannel>(world_, process_, dispatchers_.at(address.port));
    channel_->on_report = [this](const wire::Report& report) {
        // A report without a sequence number is itself a repeat.
        if (report.sequence() > 0 && report.starts_size() + report.results_size() > 0)
            sent_reports_.push_back(report);
    };
    if (now() < cut_off_until_) channel_->fall_silent();
    return channel_;
}

std::unique_ptr<node::Runner> Node::make_runner(const node::NodeResources& resources,
                                                node::Runner::Handlers handlers) {
    auto tasks =
        std::make_unique<SimulatedTasks>(world_, checker_, process_, host_, resources, std::move(handlers));
    tasks_ = tasks.get();
    return tasks;
}

Clock::duration Node::jitter(Clock::duration least, Clock::duration most) {
    return least + world_.random_up_to(std::chrono::floor<Duration>(most - least));
}

std::unique_ptr<net::Alarm> Node::make_alarm() {
    return std::make_unique<ProcessAlarm>(process_);
}

}  // namespace htcgrid::simulation
