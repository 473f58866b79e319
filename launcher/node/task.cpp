#include "launcher/node/task.hpp"

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/model/revision.hpp"
#include "libhtcgrid/model/spec_codec.hpp"
#include "libhtcgrid/model/workflow_rules.hpp"

namespace htcgrid::node {

std::shared_ptr<const SharedDescription> read_shared_description(const wire::SharedSpec& encoded,
                                                                 std::string job_credential) {
    return std::make_shared<SharedDescription>(SharedDescription{
        encoded, decode_shared_spec(encoded.options(), encoded.secrets()), std::move(job_credential)});
}

void read_description(Task& task, std::shared_ptr<const SharedDescription> of_job, const ResourceSet& node) {
    task.shared = task.detail.has_shared()
                      ? read_shared_description(task.detail.shared(), of_job->job_credential)
                      : std::move(of_job);
    task.detail.clear_shared();
    if (task.shared->encoded.secrets().empty() || task.detail.is_unreadable()) {
        refuse("its environment was sealed with another secret",
               Remedy{"restore the file sealing-secret that belongs to the database"});
    }
    if (!task.detail.revision().empty()) {
        task.detail.set_spec(
            encode(revised(decode_task_spec(task.detail.spec()), decode_revision(task.detail.revision()),
                           task.shared->spec, {task.key.index, task.detail.name()})));
        task.detail.clear_revision();
    }
    if (task.detail.spec().empty()) {
        task.spec = {task.shared, &task.shared->spec.defaults};
    } else {
        TaskSpec spec = combine(task.shared->spec, decode_task_spec(task.detail.spec()));
        // It is in `detail` too, and may be large.
        if (spec.inline_input) spec.inline_input->data = std::string{};
        task.spec = std::make_shared<TaskSpec>(std::move(spec));
    }
    Resources request = overlay(Resources{}, task.spec->resources);
    // The names that this node does not offer are pools, which the dispatcher counts.
    std::erase_if(request.named, [&](const auto& entry) { return node.named[entry.first] == 0; });
    task.size = footprint(request, node);
}

bool ask_for_more(const Task& task, wire::Result& result) {
    TaskResources more;
    if (result.ending() == wire::OUT_OF_MEMORY) more = larger_request(*task.spec, Reason::out_of_memory);
    if (result.ending() == wire::TIME_LIMIT) more = larger_request(*task.spec, Reason::time_limit);
    result.set_next_memory(more.memory.value_or(0));
    result.set_next_time_us(more.time.value_or(Duration{}).count());
    return more.memory || more.time;
}

bool apply_exit_rules(const Task& task, wire::Result& result) {
    const std::optional<ExitRules>& rules = task.spec->exit_rules;
    if (!rules || result.ending() == wire::CANCELLED || result.next_step() != wire::AS_USUAL)
        return task.has_retries_left;
    std::optional<int> status;
    if (result.ending() == wire::EXITED || result.ending() == wire::SIGNALLED)
        status = result.has_signal() ? -result.signal() : result.exit_code();
    const Outcome outcome = htcgrid::apply_exit_rules(*rules, status, task.has_retries_left);
    if (outcome.next_step == NextStep::usual) return task.has_retries_left;
    result.set_next_step(outcome.next_step == NextStep::abort ? wire::ABORT : wire::NO_RETRY);
    result.set_abort_result(outcome.abort_result);
    return false;
}

}  // namespace htcgrid::node
