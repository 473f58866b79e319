// The options of the commands that submit.
#pragma once

#include "cli/commands/commands.hpp"
#include "libhtcgrid/config/arguments.hpp"

namespace htcgrid::cli {

using Text = const std::string&;

inline constexpr int largest_count = 1'000'000;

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

void add_submit_options(CLI::App& app, SubmitOptions& options);
void add_dag_options(CLI::App& app, DagCommand& command, SubmitOptions& options);
void add_couple_options(CLI::App& app, CoupleCommand& command, SubmitOptions& options);
void add_campaign_options(CLI::App& app, CampaignCommand& command);
void add_cluster_options(CLI::App& app, Options& options);
void add_discovery_options(CLI::App& app, Options& options);
void add_farm_options(CLI::App& app, FarmCommand& command, SubmitOptions& options);

}  // namespace htcgrid::cli
