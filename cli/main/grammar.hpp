// The commands that the command line knows, with their options and help. What they do is in cli/commands/.
#pragma once

#include <functional>
#include <map>
#include <memory>

#include "cli/submission/submission.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/config/arguments.hpp"

namespace htcgrid::cli {

using Text = const std::string&;

inline constexpr int largest_count = 1'000'000;

/// A command that has been added, and the options that parsing fills in for it.
template <class Options>
struct AddedCommand {
    CLI::App& app;
    Options& options;
};

struct Grammar {
    CLI::App app{
        "htcgrid runs many small tasks, quickly, and loses none.\n"
        "A job is one submission, and a task is one run of a program within it. Tasks run on this machine or "
        "on a site, which is a queue of a batch scheduler. At a site, htcgrid submits a few batch jobs, "
        "called partitions, and runs many tasks inside each.",
        "htcgrid"};
    /// The commands that submit share these options, which also get the words after --.
    SubmitOptions submit_options;
    std::map<const CLI::App*, std::function<int()>> actions;

    /// Adds a command under `parent`, which is `app` or a command that has verbs. If its options have a
    /// member `json`, it gets the flag --json.
    template <class Options>
    AddedCommand<Options> add(CLI::App& parent, Text name, Text help, int (*action)(const Options&)) {
        const auto options = std::make_shared<Options>();
        CLI::App& command = *parent.add_subcommand(name, help);
        if constexpr (requires { options->json; }) command.add_flag("--json", options->json, "Print JSON");
        actions[&command] = [options, action] { return action(*options); };
        return {command, *options};
    }

    template <class Options>
    AddedCommand<Options> add(Text name, Text help, Text example, int (*action)(const Options&)) {
        const AddedCommand<Options> added = add(app, name, help, action);
        added.app.footer("Example:\n  " + example);
        return added;
    }

    CLI::App& add_with_verbs(Text name, Text help, Text example) {
        return *app.add_subcommand(name, help)->footer("Example:\n  " + example)->require_subcommand(1);
    }
};

/// Adds a required argument, which is one word or a list of them.
CLI::Option* add_argument(CLI::App& app, Text name, auto& value, Text help) {
    return app.add_option(name, value, help)->type_name("")->required();
}

CLI::Option* add_text_option(CLI::App& app, Text name, Text value_name, Text help, auto& value) {
    return add_parsed_option(app, name, value_name, help, [&value](Text text) {
        if (text.empty()) refuse("the value is empty");
        if constexpr (requires { value.emplace_back(); }) {
            value.push_back(text);
        } else {
            value = text;
        }
    });
}

CLI::Option* add_time_option(CLI::App& app, Text name, Text help, auto& value) {
    return add_parsed_option(app, name, "TIME", help, [&value](Text text) { value = parse_duration(text); });
}

/// Returns the text in lower case, and throws unless that is one of the words.
std::string one_of(Text text, const auto& words) {
    std::string word = lower_case(text);
    if (std::ranges::count(words, word) == 0) refuse_word(text, words);
    return word;
}

/// Adds --user and --all-users, which are for administrators.
void add_user_options(CLI::App& app, api::UserChoice& choice);

void add_run_command(Grammar& grammar);
void add_submit_command(Grammar& grammar);
void add_workflow_commands(Grammar& grammar);
void add_job_commands(Grammar& grammar);
void add_gateway_commands(Grammar& grammar);
void add_site_commands(Grammar& grammar);
void add_admin_commands(Grammar& grammar);

}  // namespace htcgrid::cli
