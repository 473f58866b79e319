// Helpers for parsing command lines. Only the few files that include CLI11 should include this one.
#pragma once

#include <algorithm>
#include <span>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/program.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid {

/// Returns the first line of a command's description, which stands for it in lists of commands.
inline std::string summary_of(const CLI::App& command) {
    const std::string description = command.get_description();
    return description.substr(0, description.find('\n'));
}

/// Writes --help with wrapped lines. Set it before adding commands, which inherit it.
class HelpFormatter : public CLI::Formatter {
public:
    std::string make_description(const CLI::App* app) const override {
        return wrap(app->get_description(), line_width) + "\n";
    }

    std::string make_subcommand(const CLI::App* command) const override {
        return fmt::format("  {:<15}   {}\n", command->get_name(), summary_of(*command));
    }

    std::string make_option_desc(const CLI::Option* option) const override {
        return wrap(option->get_description(), line_width - get_column_width());
    }

    std::string make_option_usage(const CLI::Option* option) const override {
        const std::string usage = option->get_name(true) + (option->get_expected_max() > 1 ? "..." : "");
        return option->get_required() ? usage : "[" + usage + "]";
    }

    std::string make_option_opts(const CLI::Option* option) const override {
        const bool has_value = option->get_type_size() != 0 && option->get_expected() != 0;
        return has_value && !option->get_positional() ? " " + option->get_type_name() : "";
    }

private:
    static constexpr std::size_t line_width = 104;

    static std::string wrap(std::string text, std::size_t width) {
        std::size_t line = 0;
        for (std::size_t end = 0; end < text.size(); ++end) {
            if (text[end] == '\n') line = end + 1;
            if (end < line + width) continue;
            const std::size_t space = text.rfind(' ', end);
            if (space == std::string::npos || space < line) continue;
            text[space] = '\n';
            line = space + 1;
        }
        return text;
    }
};

/// Returns a sentence with a leading space, or an empty string if no choice is close.
inline std::string did_you_mean(std::string_view word, const std::vector<std::string>& choices,
                                std::string_view prefix = "") {
    const auto closest = closest_word(word, choices);
    return closest ? fmt::format(" Did you mean '{}{}'?", prefix, *closest) : "";
}

/// Suggests an option of the command for a word that begins with a dash.
inline std::string suggest_option(const CLI::App& command, std::string_view word) {
    if (!word.starts_with('-')) return "";
    std::vector<std::string> names;
    for (const CLI::Option* const option : command.get_options()) {
        if (!option->get_group().empty()) std::ranges::copy(option->get_lnames(), std::back_inserter(names));
    }
    word = word.substr(0, word.find('='));
    word.remove_prefix(std::min(word.find_first_not_of('-'), word.size()));
    const auto begins_so = [&](const std::string& name) { return word.size() > 2 && name.starts_with(word); };
    const auto shortened = std::ranges::find_if(names, begins_so);
    return did_you_mean(shortened == names.end() ? word : *shortened, names, "--");
}

/// Refuses an unknown subcommand by name. CLI11 would only say that a subcommand is required.
inline void check_command_names(const CLI::App& app, std::span<const char* const> words) {
    std::string usage = app.get_name();
    std::vector<const CLI::App*> commands = app.get_subcommands({});
    for (const std::string_view word : words) {
        if (commands.empty() || word.starts_with('-')) return;
        const auto command = std::ranges::find(commands, word, &CLI::App::get_name);
        if (command == commands.end()) {
            std::vector<std::string> names;
            std::ranges::transform(commands, std::back_inserter(names), &CLI::App::get_name);
            refuse("there is no command {}.{} See '{} --help'", quote(word), did_you_mean(word, names),
                   usage);
        }
        usage += fmt::format(" {}", word);
        commands = (*command)->get_subcommands({});
    }
}

/// Returns an option that takes one value and has been given several, or null.
[[nodiscard]] inline const CLI::Option* find_repeated_option(const CLI::App& command) {
    const std::vector<const CLI::Option*> repeated = command.get_options([](const CLI::Option* option) {
        return option->get_multi_option_policy() == CLI::MultiOptionPolicy::Throw &&
               option->get_items_expected_max() == 1 && option->count() > 1;
    });
    return repeated.empty() ? nullptr : repeated.front();
}

/// Returns false if the user asked for help or the version, which has then been printed.
[[nodiscard]] inline bool parse_arguments(CLI::App& app, int argc, const char* const* argv) {
    app.set_version_flag("--version", fmt::format("{} {}", app.get_name(), version()));
    if (argc > 1) check_command_names(app, {argv + 1, argv + argc});
    try {
        app.parse(argc, argv);
        return true;
    } catch (const CLI::Success& request) {
        app.exit(request);
        return false;
    } catch (const CLI::ParseError& error) {
        std::string command = app.get_name();
        const CLI::App* chosen = &app;
        while (!chosen->get_subcommands().empty()) {
            chosen = chosen->get_subcommands().front();
            command += " " + chosen->get_name();
        }
        const std::vector<std::string> unknown = chosen->remaining();
        const bool has_unknown = !unknown.empty() && !chosen->get_prefix_command();
        const CLI::Option* const repeated = find_repeated_option(*chosen);
        refuse(
            "{}.{} See '{} --help'",
            repeated != nullptr ? repeated->get_name() + " can be given only once" : printable(error.what()),
            has_unknown ? suggest_option(*chosen, unknown.front()) : "", command);
    }
}

/// Adds an option whose text is passed to `read`, which may throw Error. CLI11's own conversion would take
/// 010 for octal.
inline CLI::Option* add_parsed_option(CLI::App& app, const std::string& name, const std::string& value_name,
                                      const std::string& help, std::function<void(const std::string&)> read) {
    const CLI::callback_t read_each = [name, read = std::move(read)](const CLI::results_t& texts) {
        try {
            for (const std::string& text : texts) read(text);
        } catch (const Error& error) {
            throw about(name, error);
        }
        return true;
    };
    return app.add_option(name, read_each, help)->type_name(value_name);
}

template <class Integer>
CLI::Option* add_number_option(CLI::App& app, const std::string& name, Integer& value, int least, int most,
                               const std::string& help) {
    return add_parsed_option(app, name, "N", help, [&value, least, most](const std::string& text) {
        const int number = to_integer<int>(trim(text)).value_or(least - 1);
        if (number < least || number > most) {
            refuse("{} is not a whole number from {} to {}", quote(text), least, most);
        }
        value = number;
    });
}

}  // namespace htcgrid
