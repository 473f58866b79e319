// Many real launchers in one process, each with its own TLS connection. They differ only in starting no
// process: a task 'sleep TIME' holds its slot for so long, and any other ends at once. Of the tasks
// 'print-and-fail-sometimes', each prints a line, and one in a hundred fails.
// Usage: simulated_launchers TICKET LAUNCHERS SLOTS
#include <list>

#include "bench/fake_runner.hpp"
#include "launcher/node/launcher.hpp"
#include "launcher/node/real_machine.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/program.hpp"
#include "libhtcgrid/base/units.hpp"

namespace htcgrid::node {
namespace {

FakeRunner::Outcome outcome_of(const Task& task) {
    const auto& words = task.spec->command;
    FakeRunner::Outcome outcome;
    if (words.size() == 2 && words[0] == "sleep") outcome.run_time = parse_duration(words[1]);
    outcome.result.set_exit_code(0);
    if (words.size() == 1 && words[0] == "print-and-fail-sometimes") {
        outcome.output = fmt::format("result {}\n", task.key.index);
        outcome.result.set_exit_code(task.key.index % 100 == 50 ? 1 : 0);
    }
    return outcome;
}

class FakeRunnerMachine final : public RealMachine {
public:
    FakeRunnerMachine(net::EventLoop& loop, const fs::path& ticket, int& living)
        : RealMachine{loop, ticket}, living_{living} {}

    std::unique_ptr<Runner> make_runner(const NodeResources& resources, Runner::Handlers handlers) override {
        return std::make_unique<FakeRunner>(time(), resources, std::move(handlers), outcome_of);
    }

    void exit() override {
        if (!std::exchange(has_exited_, true) && --living_ == 0) RealMachine::exit();
    }

private:
    int& living_;
    bool has_exited_ = false;
};

int run(std::span<char*> arguments) {
    if (arguments.size() != 4) refuse("usage: simulated_launchers TICKET LAUNCHERS SLOTS");
    static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
    raise_descriptor_limit();
    net::EventLoop loop;
    int living = 0;
    std::list<FakeRunnerMachine> machines;
    std::list<Launcher> launchers;
    // The launchers start 4 ms apart. They share one machine, so simultaneous handshakes would starve each
    // other.
    net::Timer starter{loop, [&] {
                           launchers.emplace_back(
                               machines.emplace_back(loop, arguments[1], living),
                               LauncherOptions{.host = fmt::format("simulated-{}", launchers.size()),
                                               .resources = {.slots = std::stoi(arguments[3])},
                                               .idle_timeout = std::chrono::minutes{2}});
                           ++living;
                           if (std::ssize(launchers) < std::stoi(arguments[2]))
                               starter.set(std::chrono::milliseconds{4});
                       }};
    starter.set({});
    loop.on_signals({SIGTERM, SIGINT}, [&](int) {
        starter.cancel();
        for (Launcher& launcher : launchers) launcher.terminate();
    });
    loop.run();
    return exit_success;
}

}  // namespace
}  // namespace htcgrid::node

int main(int argc, char** argv) {
    return htcgrid::run_program("simulated_launchers",
                                [&] { return htcgrid::node::run({argv, argv + argc}); });
}
