// The commands that start, inspect and set up the gateway. Each is one function, which returns the exit
// status.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/commands/common_options.hpp"
#include "infoprovider/formats.hpp"
#include "libhtcgrid/json/messages.hpp"

namespace htcgrid::cli {

struct UpCommand {
    std::optional<int> slots;
    std::vector<std::string> resources;
    bool takes_over = false;
    bool upgrades_database = false;
    bool opens_grid = false;
    std::optional<std::string> grid_security;
    std::optional<int> https_port;
    std::optional<int> gram_port;
};
int up(const UpCommand& command);
int down(const NoOptions& command);

struct EnvCommand {
    bool slurm = false;
    bool json = false;
};
int env(const EnvCommand& command);

struct InfoCommand {
    std::optional<info::Format> format;
    bool json = false;
};
int show_info(const InfoCommand& command);

struct DoctorCommand {
    std::optional<std::string> config;
    std::optional<std::string> credential;
    bool json = false;
};
int run_doctor(const DoctorCommand& command);

struct SetPoolCommand {
    std::string name;
    std::string amount;
};
int set_pool(const SetPoolCommand& command);
int list_pools(const JsonOption& command);
int remove_pool(const NameArgument& command);

struct CreateTokenCommand {
    api::TokenRequest request;
    bool json = false;
};
int create_token(const CreateTokenCommand& command);
int list_tokens(const JsonOption& command);
int revoke_token(const NameArgument& command);

}  // namespace htcgrid::cli
