// A real launcher hears whatever comes. The other direction needs a database:
// tests/database/nonsense_test.cpp.
#include <deque>

#include "bench/fake_runner.hpp"
#include "launcher/node/launcher.hpp"
#include "libhtcgrid/base/framing.hpp"
#include "tests/fuzz/targets.hpp"

namespace htcgrid::fuzz {
namespace {

/// Its time stands still, and alarms ring when it is told to let them.
class StillMachine final : public node::Machine, public net::TimeSource {
public:
    struct Line final : net::Channel {
        void start(Handlers given) override { handlers = std::move(given); }
        void send(std::string_view /*message*/) override {}
        [[nodiscard]] std::int64_t unsent_bytes() const override { return 0; }
        void set_message_limit(std::size_t /*bytes*/) override {}
        void close() override {
            handlers = {.on_message = [](std::string_view) {}};
        }
        void finish() override { close(); }

        Handlers handlers;
    };

    void ring_alarms() {
        for (const auto& ring : std::exchange(due_, {})) ring();
    }

    net::TimeSource& time() override { return *this; }
    Ticket current_ticket() override { return {.dispatchers = {{"head", 1}}}; }
    std::shared_ptr<net::Channel> connect(const Address& /*address*/,
                                          const std::string& /*certificate*/) override {
        return line;
    }
    std::unique_ptr<node::Runner> make_runner(const node::NodeResources& resources,
                                              node::Runner::Handlers handlers) override {
        return std::make_unique<node::FakeRunner>(
            *this, resources, std::move(handlers),
            [](const node::Task&) { return node::FakeRunner::Outcome{}; });
    }
    Clock::duration jitter(Clock::duration /*least*/, Clock::duration /*most*/) override { return {}; }
    void exit() override {}

    [[nodiscard]] Clock::time_point now() const override { return Clock::time_point{std::chrono::hours{1}}; }
    std::unique_ptr<net::Alarm> make_alarm() override { return std::make_unique<Bell>(*this); }

    std::shared_ptr<Line> line = std::make_shared<Line>();

private:
    struct Bell final : net::Alarm {
        explicit Bell(StillMachine& owner) : machine{owner} {}
        void ring_at(Clock::time_point time, std::function<void()> ring) override {
            if (time <= machine.now()) machine.due_.push_back(std::move(ring));
        }
        StillMachine& machine;
    };

    std::deque<std::function<void()>> due_;
};

}  // namespace

void obey_orders(std::string_view input) {
    StillMachine machine;
    const node::Launcher launcher{
        machine,
        {.resources = {.slots = 2, .memory = 100, .devices = {"0"}}, .scratch = "/dev/null/scratch"}};
    net::FrameReader frames;
    frames.append(input);
    machine.ring_alarms();
    while (const auto message = frames.next()) {
        const auto on_message = machine.line->handlers.on_message;
        on_message(*message);
        machine.ring_alarms();
    }
}

}  // namespace htcgrid::fuzz
