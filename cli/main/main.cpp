// Parses the command line, and runs the command that it names.
#include <algorithm>
#include <span>

#include "cli/main/completion.hpp"
#include "cli/main/grammar.hpp"

namespace htcgrid::cli {
namespace {

constexpr const char* overall_examples = R"(Examples:
  htcgrid run --array 1-10 -- echo task {}        run ten tasks and print their output
  ls *.log | htcgrid submit --each-line - -- gzip {}
  htcgrid wait last && htcgrid cat last
  htcgrid why last                                why is it waiting, or why did it fail?

Exit status: 0 success; 1 a task failed or was cancelled; 2 bad usage or input; 3 no gateway, or timed out.
'htcgrid COMMAND --help' has more.)";

class HelpFormatter final : public CLI::Formatter {
public:
    std::string make_usage(const CLI::App* app, std::string name) const override {
        if (app->get_prefix_command()) return fmt::format("Usage: {} [OPTIONS] -- PROGRAM ARG...\n", name);
        return Formatter::make_usage(app, std::move(name));
    }

    std::string make_option_usage(const CLI::Option* option) const override {
        return option->get_name(true) + (option->get_expected_max() > 1 ? "..." : "");
    }

    std::string make_option_opts(const CLI::Option* option) const override {
        return option->get_type_size() == 0 || option->get_expected() == 0 ? ""
                                                                           : " " + option->get_type_name();
    }
};

/// Adding all options takes a tenth of a brief run, so commands are added only until `wanted` is there.
void add_commands(Grammar& grammar, std::string_view wanted) {
    grammar.app.formatter(std::make_shared<HelpFormatter>());
    grammar.app.footer(overall_examples);
    grammar.app.require_subcommand(0, 1);
    for (const auto add : {add_run_and_submit, add_workflow_commands, add_job_commands, add_gateway_commands,
                           add_site_commands, add_admin_commands}) {
        add(grammar);
        if (std::ranges::count(grammar.app.get_subcommands({}), wanted, &CLI::App::get_name) > 0) return;
    }
}

int execute(std::span<const char* const> words) {
    Grammar grammar;
    CLI::App& app = grammar.app;
    add_commands(grammar, words.size() > 1 ? words[1] : "");
    if (words.size() > 2 && words[1] == completion_flag) return print_completions(app, words.subspan(2));
    // CLI11 reads meaning into arguments such as [a,b], so it never sees the task's.
    const auto dashes = std::ranges::find(words, std::string_view{"--"});
    if (!parse_arguments(app, static_cast<int>(dashes - words.begin()), words.data())) return exit_success;
    if (app.get_subcommands().empty()) refuse("name a command. See 'htcgrid --help'");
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
    return htcgrid::run_program(
        "htcgrid", [&] { return htcgrid::cli::execute({argv, static_cast<std::size_t>(argc)}); });
}
