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

/// Refuses an unknown subcommand by name. CLI11 would only say that a subcommand is required.
inline void check_command_names(const CLI::App& app, std::span<const char* const> words) {
    std::string usage = app.get_name();
    std::vector<const CLI::App*> commands = app.get_subcommands({});
    for (const std::string_view word : words) {
        if (commands.empty() || word.starts_with('-')) return;
        const auto command = std::ranges::find(commands, word, &CLI::App::get_name);
        if (command == commands.end()) refuse("there is no command {}. See '{} --help'", quote(word), usage);
        usage += fmt::format(" {}", word);
        commands = (*command)->get_subcommands({});
    }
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
        for (auto chosen = app.get_subcommands(); !chosen.empty(); chosen = chosen.front()->get_subcommands())
            command += " " + chosen.front()->get_name();
        const std::string cause = printable(error.what());
        const std::size_t repeated = cause.find(": At Most 1 required");
        refuse("{}. See '{} --help'",
               repeated == std::string::npos ? cause : cause.substr(0, repeated) + " can be given only once",
               command);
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
