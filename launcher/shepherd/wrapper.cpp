#include "launcher/shepherd/wrapper.hpp"

#include <fcntl.h>

#include <algorithm>

#include "launcher/shepherd/task_files.hpp"
#include "libhtcgrid/base/process.hpp"
#include "libhtcgrid/model/spec_codec.hpp"

namespace htcgrid::node {

bool needs_wrapper(const TaskSpec& task, const wire::AttemptContext& context) {
    if (!task.wrapper) return false;
    const auto& files = task.wrapper->bypass_if_unchanged;
    const auto has_changed = [](const SourceFile& file) { return file_stamp(file.name) != file.digest; };
    return !files || context.has_child_result() || std::ranges::any_of(*files, has_changed);
}

TaskSpec prepare_wrapper(const TemporaryDirectory& directory, const TaskSpec& task, const SharedSpec& shared,
                         const AttemptSetting& setting) {
    const Wrapper wrapper = task.wrapper.value_or(Wrapper{});
    TaskSpec runner{
        .command = {wrapper.program, directory.root()}, .directory = directory.root(), .builtin = true};

    wire::WrapperInput input;
    *input.mutable_attempt() = setting.order.attempt();
    input.set_input(wrapper.input);
    *input.mutable_context() = setting.order.detail().context();
    TaskSpec granted{.resources = task.resources};
    granted.resources.cpus = setting.order.cores();
    input.set_spec(encode(granted));
    input.set_kill_grace_ms(setting.node.rules().kill_grace_ms());
    TaskSpec bare = runner;
    bare.clean_environment = true;
    for (std::string& entry : make_process({bare}, shared, setting).environment)
        input.add_bare_environment(std::move(entry));
    input.set_gateway_home(environment_variable("HTCGRID_HOME").value_or(""));
    const fs::path file = directory.root() / "input";
    write_all(open_file(file, O_WRONLY | O_CREAT | O_TRUNC).get(), input.SerializeAsString(), file);
    return runner;
}

void read_wrapper_report(const TemporaryDirectory& directory, const fs::path& scratch, wire::Result& result) {
    if (result.ending() != wire::EXITED || result.exit_code() != 0) return;
    wire::WrapperReport report;
    const auto text = try_read_file(directory.root() / "report");
    if (!text || !report.ParseFromString(*text)) {
        report.set_ending(wire::COULD_NOT_START);
        report.set_detail("its wrapper has left no report");
    }
    result.set_ending(report.ending());
    if (!report.detail().empty()) result.set_detail(report.detail());
    result.set_version(report.version());
    result.set_stderr_path(report.stderr_path());
    result.set_detail_code(report.detail_code());
    result.set_detail_path(report.detail_path());
    result.clear_exit_code();
    if (report.ending() == wire::SIGNALLED) result.set_signal(-report.result());
    if (report.ending() == wire::EXITED) result.set_exit_code(report.result());
    if (report.has_deferral()) {
        result.set_next_step(wire::DEFER);
        *result.mutable_deferral() = report.deferral();
    }
    std::optional<std::string> problem;
    if (report.submits_child()) {
        problem = collect_outputs(directory, scratch, std::array{std::string{"child"}}, result);
    } else if (report.leaves_outputs()) {
        problem = collect_outputs(TemporaryDirectory{directory.root() / "outputs"}, scratch,
                                  std::array{std::string{"."}}, result);
    }
    if (problem) {
        result.set_ending(wire::OUTPUT_FAILED);
        result.set_detail(*problem);
    } else if (report.submits_child()) {
        result.set_next_step(wire::SUBMIT_CHILD);
    } else if (report.keeps_job_result()) {
        result.set_next_step(wire::KEEP_JOB_RESULT);
    }
}

}  // namespace htcgrid::node
