// The command site test. It runs one task in a small partition of its own, and reports how far that got.
#include <fmt/core.h>

#include "cli/commands/front_end.hpp"
#include "cli/commands/site_commands.hpp"
#include "cli/display/terminal.hpp"
#include "libhtcgrid/base/program.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/client/gateway.hpp"
#include "libhtcgrid/json/json.hpp"
#include "libhtcgrid/model/site_snapshot.hpp"

namespace htcgrid::cli {
namespace {

using namespace std::chrono_literals;

std::string advice_for(const PartitionInfo& partition) {
    const auto says = [&](std::string_view words) { return partition.note.find(words) != std::string::npos; };
    if (says("no dispatcher has answered"))
        return " The nodes cannot reach the dispatcher: check the site's address or front, and any firewall.";
    if (!partition.handle.empty() && (says("No such file") || !says("its log ends")) &&
        !says("would never start"))
        return " The nodes must see the site's directory, and htcgrid-launcher, under the same paths as this "
               "machine.";
    return "";
}

class SiteTest {
public:
    SiteTest(api::Gateway& gateway, const api::TrialRequest& request)
        : gateway_{gateway}, site_{request.site}, job_{gateway.start_trial(request)} {}

    api::TrialReport run(Duration timeout) {
        const bool has_outcome = poll_until([&] { return is_decided(); }, timeout);
        api::TrialReport report{.why = gateway_.why({job_}), .has_timed_out = !has_outcome};
        const TaskStatus task = gateway_.tasks(job_, {}).tasks.at(0);
        const OutputPage output = gateway_.output(job_, {});
        gateway_.act({job_}, "cancel");
        if (has_outcome && partition_) poll_until([&] { return has_ended(); }, 1min);
        if (htcgrid::has_ended(gateway_.status(job_).state)) gateway_.act({job_}, "purge");
        report.partition = partition_;
        if (has_outcome && partition_) fill_report(report, *partition_, task, output);
        return report;
    }

private:
    [[nodiscard]] bool has_ended() const { return partition_ && partition_->state == PartitionState::ended; }

    [[nodiscard]] bool is_decided() {
        return partition_ && (partition_->state >= PartitionState::draining ||
                              htcgrid::has_ended(gateway_.status(job_).state));
    }

    /// Polls until the condition holds. Returns false after a signal, or if the time runs out.
    bool poll_until(const std::function<bool()>& condition, Duration timeout) {
        const auto began = Clock::now();
        for (bool has_explained = false; Clock::now() < began + timeout && !signals_.wait(200ms);) {
            poll_partition();
            if (condition()) return true;
            if (!partition_ && Clock::now() > began + 5s && !std::exchange(has_explained, true))
                note(gateway_.why({job_}));
        }
        return false;
    }

    void poll_partition() {
        for (PartitionInfo& partition : gateway_.partitions(100)) {
            if (partition.job == job_ && (!partition_ || partition_->id == partition.id))
                partition_ = std::move(partition);
        }
        if (!partition_ || partition_->state >= PartitionState::draining) return;
        std::string progress = fmt::format(
            "Partition {} {}.", number(partition_->id),
            partition_->joined == 0
                ? describe_wait(*partition_)
                : fmt::format("has {} of {}", partition_->joined, count_of(partition_->nodes, "launcher")));
        if (progress != last_progress_) note(last_progress_ = std::move(progress));
    }

    void fill_report(api::TrialReport& report, const PartitionInfo& partition, const TaskStatus& task,
                     const OutputPage& output) const {
        const auto fails = [&](const std::string& cause) {
            report.why = fmt::format("Site {} fails: {}", site_, cause);
        };
        if (task.state == TaskState::failed) return fails(report.why);
        if (task.state != TaskState::done || output.tasks.empty() || partition.has_failed)
            return fails(partition.note + (partition.note.ends_with('.') ? "" : ".") + advice_for(partition));
        if (!has_ended())
            return fails(fmt::format("a task ran, but batch job {} does not end when it is cancelled.",
                                     partition.handle));
        report.works = true;
        report.why = fmt::format("Site {} works: batch job {} had {}, ran a task on {} as {}, and has ended.",
                                 site_, partition.handle, count_of(partition.joined, "launcher"),
                                 task.history.back().host, printable(trim(output.tasks.front().out)));
    }

    SignalWaiter signals_{SIGINT, SIGTERM};
    api::Gateway& gateway_;
    std::string site_;
    JobId job_;
    std::optional<PartitionInfo> partition_;
    std::string last_progress_;
};

}  // namespace

int test_site(const TestSiteCommand& command) {
    api::Gateway gateway = api::Gateway::from_environment();
    try_login(gateway, batch_site_named(gateway, command.request.site));
    api::TrialReport report =
        SiteTest{gateway, command.request}.run(command.timeout.value_or(std::chrono::days{1}));
    if (report.has_timed_out) report.why = "The test has timed out. " + report.why;
    print_line(command.json ? api::to_json(report) : report.why);
    if (report.has_timed_out) return exit_no_gateway;
    return report.works ? exit_success : exit_task_failed;
}

}  // namespace htcgrid::cli
