// Parses the command line, and runs the command that it names.
#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "cli/main/completion.hpp"
#include "cli/main/grammar.hpp"

namespace htcgrid::cli {
namespace {

constexpr const char* overall_examples = R"(Examples:
  htcgrid run --array 1-10 -- echo task {}        run ten tasks and print their output
  ls *.log | htcgrid submit --each-line - -- gzip {}
  htcgrid wait last && htcgrid cat last
  htcgrid why last                                why is it waiting, or why did it fail?

The exit status is 0 for success, 1 if a task failed or was cancelled, 2 for bad usage or input, and
3 if the gateway could not be reached or a timeout ran out. If the job of 'run' has only one task,
the exit status is that of the task's program.

'htcgrid COMMAND --help' shows the options of a command, with examples.)";

struct CommandGroup {
    std::string_view heading;
    std::string_view commands;  ///< Their names, with spaces between them.
};

/// `htcgrid --help` lists only the commands that are named here.
constexpr auto command_groups = std::to_array<CommandGroup>({
    {"Running work", "run submit farm dag couple campaign"},
    {"Watching jobs and getting their results", "list status why wait cat results fetch top web"},
    {"Changing jobs", "cancel hold release retry update close purge"},
    {"Using clusters", "site discover partitions usage cp cluster ticket"},
    {"Managing the gateway", "up down info doctor env token"},
    {"Administration", "resource admin"},
});

class GroupedHelpFormatter final : public HelpFormatter {
public:
    std::string make_usage(const CLI::App* app, std::string name) const override {
        if (app->get_prefix_command()) return fmt::format("Usage: {} [OPTIONS] -- PROGRAM ARG...\n", name);
        return HelpFormatter::make_usage(app, std::move(name));
    }

    std::string make_subcommands(const CLI::App* app, CLI::AppFormatMode mode) const override {
        if (app->get_parent() != nullptr) return HelpFormatter::make_subcommands(app, mode);
        std::string text;
        for (const auto& [heading, commands] : command_groups) {
            text += fmt::format("\n{}:\n", heading);
            for (const std::string_view name : split(commands, ' '))
                text += make_subcommand(app->get_subcommand(std::string{name}));
        }
        return text;
    }
};

/// A verb inherits its command's examples. This leaves each verb only those that show it.
void keep_own_examples(CLI::App& command, const std::string& words) {
    for (CLI::App* const verb : command.get_subcommands({})) {
        const std::string own_words = words + " " + verb->get_name();
        keep_own_examples(*verb, own_words);
        std::string own;
        const std::string examples = verb->get_footer();
        for (const std::string_view line : split(examples, '\n')) {
            if (line.find(own_words) != std::string::npos) own += fmt::format("\n{}", line);
        }
        verb->footer(own.empty() ? "" : "Example:" + own);
    }
}

/// Adding all options would take a tenth of a brief run, so commands are added only until `wanted` is there.
void add_wanted_command(Grammar& grammar, std::string_view wanted) {
    if (wanted == "run") return add_run_command(grammar);
    if (wanted == "submit") return add_submit_command(grammar);
    for (const auto add : {add_job_commands, add_workflow_commands, add_gateway_commands, add_site_commands,
                           add_admin_commands, add_submit_command, add_run_command}) {
        add(grammar);
        if (std::ranges::count(grammar.app.get_subcommands({}), wanted, &CLI::App::get_name) > 0) return;
    }
}

void add_commands(Grammar& grammar, std::string_view wanted) {
    grammar.app.formatter(std::make_shared<GroupedHelpFormatter>());
    grammar.app.footer(overall_examples);
    grammar.app.require_subcommand(0, 1);
    add_wanted_command(grammar, wanted);
    for (CLI::App* const command : grammar.app.get_subcommands({}))
        keep_own_examples(*command, "htcgrid " + command->get_name());
}

int execute(std::span<const char* const> words) {
    Grammar grammar;
    CLI::App& app = grammar.app;
    add_commands(grammar, words.size() > 1 ? words[1] : "");
    if (words.size() > 2 && words[1] == completion_flag) return print_completions(app, words.subspan(2));
    // CLI11 reads meaning into arguments such as [a,b], so it never sees the task's.
    const auto dashes = std::ranges::find(words, std::string_view{"--"});
    if (!parse_arguments(app, static_cast<int>(dashes - words.begin()), words.data())) return exit_success;
    if (app.get_subcommands().empty()) refuse("name a command", Remedy{"see 'htcgrid --help'"});
    const CLI::App* const chosen = app.get_subcommands().front();
    for (const CLI::Option* const option : chosen->parse_order())
        grammar.submit_options.order.push_back(option->get_name());
    grammar.submit_options.given = {grammar.submit_options.order.begin(), grammar.submit_options.order.end()};
    std::vector<std::string>& command = grammar.submit_options.job.command = chosen->remaining();
    if (!command.empty() && command.front().starts_with('-'))
        refuse("there is no option {}.{} See 'htcgrid {} --help'", quote(command.front()),
               suggest_option(*chosen, command.front()), chosen->get_name());
    if (dashes != words.end())
        command.insert(command.end(), command.empty() ? dashes + 1 : dashes, words.end());
    if (!command.empty() && chosen->get_option_no_throw("--shell") == nullptr)
        refuse("only submit, run, farm, update and retry take a program after --");
    const CLI::App* verb = chosen;
    while (!verb->get_subcommands().empty()) verb = verb->get_subcommands().front();
    return grammar.actions.at(verb)();
}

}  // namespace
}  // namespace htcgrid::cli

int main(int argc, char** argv) {
    htcgrid::tune_allocator();
    std::vector<const char*> words{argv, argv + argc};
    // People also ask for help with `htcgrid help COMMAND`.
    if (argc > 1 && std::string_view{words[1]} == "help") words[1] = "--help";
    return htcgrid::run_program("htcgrid", [&] { return htcgrid::cli::execute(words); });
}
