#include "tests/simulation/node.hpp"

#include "bench/pretend_runner.hpp"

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

Node::Node(World& world, Truth& truth, std::deque<Head>& heads, Ticket ticket, node::LauncherOptions options)
    : world_{world},
      truth_{truth},
      heads_{heads},
      ticket_{std::move(ticket)},
      host_{options.host},
      launcher_{*this, std::move(options)} {}

void Node::terminate() {
    process_.at(now(), [this] { launcher_.leave("it was told to"); });
}

void Node::kill() {
    if (!std::exchange(is_alive_, false)) return;
    world_.trace("{} is gone", host_);
    process_.kill();
    if (link_) link_->close();
}

void Node::cut_off_for(Duration time) {
    cut_off_until_ = std::max(cut_off_until_, now() + time);
    if (link_) link_->fall_silent();
}

void Node::repeat_old_news() {
    for (const wire::Report& report : told_) {
        if (world_.one_in(2)) link_->repeat(report);
    }
}

std::shared_ptr<net::Channel> Node::dial(const Address& address, const std::string& /*certificate*/) {
    link_ = std::make_shared<Link>(world_, process_, heads_.at(address.port));
    link_->on_report = [this](const wire::Report& report) {
        // What has no sequence number is a repeat already.
        if (report.sequence() > 0 && report.starts_size() + report.results_size() > 0)
            told_.push_back(report);
    };
    if (now() < cut_off_until_) link_->fall_silent();
    return link_;
}

std::unique_ptr<node::Runner> Node::make_runner(const node::NodeResources& resources,
                                                node::Runner::Handlers handlers) {
    handlers.on_result = [this, tell = handlers.on_result](const wire::Result& result,
                                                           const node::Task& task) {
        truth_.end(task.key, result);
        tell(result, task);
    };
    return std::make_unique<node::PretendRunner>(
        *this, resources, std::move(handlers),
        [this](const node::Task& task) { return truth_.begin(task, host_); });
}

Clock::duration Node::jitter(Clock::duration least, Clock::duration most) {
    return least + world_.up_to(std::chrono::floor<Duration>(most - least));
}

std::unique_ptr<net::Alarm> Node::make_alarm() {
    return std::make_unique<ProcessAlarm>(process_);
}

}  // namespace htcgrid::simulation
