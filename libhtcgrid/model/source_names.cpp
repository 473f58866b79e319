#include "libhtcgrid/model/source_names.hpp"

#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/model/container.hpp"
#include "libhtcgrid/model/interpreters.hpp"
#include "libhtcgrid/model/shell_words.hpp"

namespace htcgrid {

bool NamedSource::is_relative_path() const {
    return !name.starts_with('/') && (is_script || name.find('/') != std::string::npos);
}

std::string NamedSource::listed_name(const std::filesystem::path& job_directory) const {
    const std::string path =
        directory == job_directory || !is_relative_path() ? name : (directory / name).native();
    return is_data ? std::string{data_source_prefix} + path : path;
}

void SourceSearch::in_command(std::span<const std::string> words,
                              const std::filesystem::path& directory) const {
    if (words.empty()) return;
    on_source({words.front(), directory});
    // Each wrapper has options of its own, so its program is taken to be the next word that can be run.
    for (std::size_t program = 0, at = 1; at < words.size() && is_wrapper(words[program]); ++at) {
        if (!is_runnable({words[at], directory})) continue;
        program = at;
        on_source({words[at], directory});
    }
    for (const InterpreterCall& call : find_interpreters(words)) {
        if (call.script && words[*call.script - 1] == "-m") {
            on_source({replace_all(words[*call.script], ".", "/") + ".py", directory, true});
        } else if (call.script &&
                   (call.program == 0 || !words[call.program - 1].starts_with("--") || call.is_certain)) {
            // In `tool --language python data.txt` the data is no script.
            on_source({words[*call.script], directory, true});
        }
        if (!call.is_posix_shell || call.code.empty()) continue;
        const std::size_t code = call.code.front();
        if (words[code].find(value_variable(0)) == std::string::npos) {
            in_code(words[code], directory);
            continue;
        }
        // A compiled script keeps the arguments after its own name in variables.
        SourceSearch inner = *this;
        for (std::size_t at = code + 2; at < words.size(); ++at)
            inner.variables[value_variable(at - code - 2)] = words[at];
        inner.in_code(words[code], directory);
    }
}

void SourceSearch::in_code(std::string_view code, std::filesystem::path directory) const {
    if (code.empty()) return;
    for (const SimpleCommand& command : simple_commands(code, variables)) {
        if (command.words.size() == 2 && command.words.front() == "cd") directory /= command.words.back();
        in_command(command.words, directory);
        if (!command.input_file.empty() && runs_its_input(command.words))
            on_source({command.input_file, directory, true});
    }
}

void SourceSearch::in_task(const TaskSpec& task, const std::filesystem::path& directory,
                           bool with_data) const {
    in_command(task.command, directory);
    in_code(task.shell, directory);
    if (const std::string input = task.stdin_path.value_or(""); !input.empty()) {
        const bool is_script = runs_its_input(task.command);
        if (is_script || with_data) on_source({input, directory, true, !is_script});
    }
    if (task.container && is_image_path(task.container->image))
        on_source({task.container->image, directory, true});
    if (!with_data) return;
    for (const std::string& path : task.source_paths) on_source({path, directory, true, true});
}

ShellVariables shell_variables(ShellVariables environment, std::string_view search_path) {
    environment["PATH"] = search_path;
    environment["PWD"] = ".";  // As a relative path it follows each `cd`, and each task's own directory.
    return environment;
}

}  // namespace htcgrid
