#include "cli/main/completion.hpp"

#include <algorithm>

#include "cli/display/terminal.hpp"
#include "libhtcgrid/client/gateway.hpp"
#include "libhtcgrid/config/arguments.hpp"

namespace htcgrid::cli {
namespace {

struct Candidate {
    std::string word;
    std::string description;
};

using Candidates = std::vector<Candidate>;

Candidates candidates_from(const auto& words) {
    Candidates candidates;
    for (const auto& word : words) candidates.push_back({std::string{word}});
    return candidates;
}

/// Completion must not hang or print errors, so a gateway that is down or slow yields no candidates.
Candidates ask_gateway(const std::function<void(api::Gateway&, Candidates&)>& ask) {
    Candidates candidates;
    try {
        api::Gateway gateway = api::Gateway::from_environment();
        if (const Home* const home = gateway.transport().home(); home != nullptr && !home->is_up()) return {};
        gateway.transport().set_deadline(Clock::now() + std::chrono::seconds{2});
        ask(gateway, candidates);
    } catch (const Error&) {
        return candidates;
    }
    return candidates;
}

Candidates recent_jobs() {
    constexpr int most = 30;
    Candidates candidates = ask_gateway([](api::Gateway& gateway, Candidates& jobs) {
        for (const JobStatus& job : gateway.list(std::nullopt, most, false))
            jobs.push_back(
                {std::to_string(number(job.id)), fmt::format("{} {}", name_of(job.state), job.name)});
    });
    candidates.insert(candidates.begin(), {"last", "Your newest job"});
    return candidates;
}

Candidates known_sites() {
    return ask_gateway([](api::Gateway& gateway, Candidates& sites) {
        for (const SiteInfo& site : gateway.sites()) sites.push_back({site.name, site.scheduler});
    });
}

/// Reads a help text such as "The format: text, json or csv (default: text)".
Candidates values_listed_in(std::string_view help) {
    const std::string_view list = split(split(help, '(').front(), ':').back();
    return candidates_from(comma_list(replace_all(list, " or ", ",")));
}

Candidates values_for(const CLI::Option& option) {
    const std::string type = option.get_type_name();
    if (option.get_name() == "JOB" || type.starts_with("JOB")) return recent_jobs();
    if (option.get_name() == "--site" || option.get_description() == "The name of the site")
        return known_sites();
    if (type == "STATE") return candidates_from(Names<TaskState>::words);
    if (type.find('|') != std::string::npos) return candidates_from(split(type, '|'));
    if (type == "FORMAT" || type == "KIND" || option.get_name() == "KIND")
        return values_listed_in(option.get_description());
    return {};
}

Candidates next_words(const CLI::App& command, bool wants_option) {
    Candidates candidates;
    for (const CLI::Option* const option : command.get_options()) {
        if (!wants_option && option->get_positional()) return values_for(*option);
        if (!wants_option) continue;
        for (const std::string& name : option->get_lnames())
            candidates.push_back({"--" + name, option->get_description()});
    }
    if (wants_option) return candidates;
    for (const CLI::App* const verb : command.get_subcommands({}))
        candidates.push_back({verb->get_name(), summary_of(*verb)});
    return candidates;
}

}  // namespace

int print_completions(const CLI::App& app, std::span<const char* const> words) {
    const CLI::App* command = &app;
    const CLI::Option* lacks_value = nullptr;
    for (const std::string word : words.first(words.size() - 1)) {
        if (word == "--") return exit_success;
        if (word == "=") continue;  // Bash makes three words of --state=failed.
        if (std::exchange(lacks_value, nullptr) != nullptr) continue;
        const auto verbs =
            command->get_subcommands([&](const CLI::App* verb) { return verb->check_name(word); });
        const CLI::Option* const option =
            word.starts_with('-') ? command->get_option_no_throw(word) : nullptr;
        if (!verbs.empty()) command = verbs.front();
        if (option != nullptr && option->get_expected() > 0) lacks_value = option;
    }
    const std::string_view typed = words.back();
    for (const auto& [word, description] :
         lacks_value != nullptr ? values_for(*lacks_value) : next_words(*command, typed.starts_with('-'))) {
        if (word.starts_with(typed))
            print_line(printable(word) + (description.empty() ? "" : "\t") + printable(description));
    }
    return exit_success;
}

}  // namespace htcgrid::cli
