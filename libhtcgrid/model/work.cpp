#include "libhtcgrid/model/work.hpp"

#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/model/shell_script.hpp"
#include "libhtcgrid/model/task_arguments.hpp"

namespace htcgrid {
namespace {

/// `shell` is the shell command that the task's own was compiled from, if there is one.
Work work_in(const TaskSpec& task, const std::string& shell) {
    Work work{.shell = shell.empty() ? shell_command_in(task.command).value_or("") : shell,
              .directory = task.directory.value_or(""),
              .stdin_path = task.stdin_path.value_or(""),
              .stdout_path = task.stdout_path.value_or(""),
              .stderr_path = task.stderr_path.value_or(""),
              .outputs = task.outputs,
              .container = task.container ? task.container->image : "",
              .command_label = task.command_label.value_or("")};
    work.resources = overlay(Resources{}, task.resources);
    if (work.shell.empty()) work.command = task.command;
    for (const InputFile& input : task.inputs) work.inputs.push_back(input.name);
    return work;
}

}  // namespace

Work work_of_job(const SharedSpec& shared, const Revision& revision) {
    const bool has_new_command = changes_command(revision.changes);
    TaskSpec task = overlay(shared.defaults, revision.changes);
    // The command of such a job only runs each of its lines.
    if (shared.in_arguments != shared.in_paths && !has_new_command) task.command.clear();
    if (has_new_command) task.command_label.reset();
    return work_in(task, has_new_command ? revision.shell : shared.shell);
}

Work work_of_task(const SharedSpec& shared, const TaskSpec& own, const TaskValues& values,
                  const Revision& revision) {
    std::string shell = own.command.empty() ? shared.shell : "";
    if (changes_command(revision.changes)) shell = revision.shell;
    if (!shell.empty() && !own.inline_input)
        shell =
            script_with_values(shell, shared.placeholders, {values.index, text_for(shared.in_paths, values)});
    // The paths of these two files are chosen on the node.
    const TaskValues shown{values.index, values.name, std::string{placeholder},
                           std::string{result_placeholder}};
    TaskSpec task = resolve(shared, revised(own, revision, shared, values), shown).spec;
    if (own.inline_input) task.stdin_path.reset();
    if (changes_command(revision.changes) || (changes_command(own) && !own.command_label))
        task.command_label.reset();
    return work_in(task, shell);
}

std::string format_command(const Work& work) {
    std::string text = work.shell;
    for (const std::string& word : work.command) {
        // A word with a placeholder is easier to read without quotation marks, which a shell does not need.
        const bool is_plain =
            !word.empty() && is_alphanumeric(word, "%+-./:=@_{}") && word.find("..") == std::string::npos;
        text += (text.empty() ? "" : " ") + (is_plain ? word : shell_word(word));
    }
    return text;
}

}  // namespace htcgrid
