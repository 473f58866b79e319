#include "launcher/shepherd/url_files.hpp"

#include "libhtcgrid/base/command.hpp"
#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/process.hpp"
#include "libhtcgrid/model/stages.hpp"

namespace htcgrid::node {
namespace {

constexpr int attempts_at_each_url = 3;

std::string url_in_directory(const TaskProcess& process, const std::string& name) {
    return url_of_path(fs::path{process.directory} / name);
}

void copy_by_url(std::vector<Transfer> transfers, const TaskProcess& process, const HelperRunner& helpers) {
    if (transfers.empty()) return;
    if (::chdir(process.directory.c_str()) != 0) fail_on_file("enter the directory", process.directory);
    const StagingOptions options{.outputs = std::move(transfers), .attempts = attempts_at_each_url};
    TaskProcess stager{.arguments = stage_arguments(options, Stage::stage_out),
                       .environment = process.environment,
                       .proxy_path = process.proxy_path};
    stager.arguments.insert(stager.arguments.begin(), sibling_program(stage_program));
    const TemporaryFile errors{fs::path{helpers.node.scratch()} / ("transfer-" + random_token())};
    if (!helpers.run(stager, "/dev/null", errors.path()))
        refuse("{}", summarize_output(last_lines(errors.path(), 3)));
}

}  // namespace

void fetch_url_inputs(const TaskSpec& task, const TaskProcess& process, const HelperRunner& helpers) {
    std::vector<Transfer> transfers;
    transfers.reserve(task.url_inputs.size());
    for (const UrlInput& input : task.url_inputs)
        transfers.push_back({input.url, url_in_directory(process, input.name), input.executable});
    copy_by_url(std::move(transfers), process, helpers);
}

void send_url_outputs(const TaskSpec& task, const TaskProcess& process, const HelperRunner& helpers,
                      wire::Result& result) {
    const wire::Ending ending = result.ending();
    if (ending == wire::CANCELLED || ending == wire::LOST || ending == wire::LAUNCHER_STOPPED) return;
    const bool has_succeeded = ending == wire::EXITED && result.exit_code() == 0;
    std::vector<Transfer> transfers;
    for (const UrlOutput& output : task.url_outputs) {
        if (has_succeeded ? output.on_success : output.on_failure)
            transfers.push_back({url_in_directory(process, output.name), output.url});
    }
    try {
        copy_by_url(std::move(transfers), process, helpers);
    } catch (const Stopped& stop) {
        result.set_ending(stop.ending);
    } catch (const Error& error) {
        if (!has_succeeded) return;
        result.set_ending(wire::OUTPUT_FAILED);
        result.set_detail(error.what());
    }
}

}  // namespace htcgrid::node
