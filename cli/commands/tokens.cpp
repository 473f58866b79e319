// The commands token create, list and revoke.
#include "cli/commands/gateway_commands.hpp"
#include "cli/display/terminal.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/program.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/client/gateway.hpp"
#include "libhtcgrid/json/json.hpp"

namespace htcgrid::cli {

int create_token(const CreateTokenCommand& command) {
    const api::TokenInfo made = api::Gateway::from_environment().create_token(command.request);
    print_line(command.json ? api::to_json(made) : made.token.value_or(""));
    note(fmt::format("That is token {}, for HTCGRID_TOKEN. It cannot be shown again.", made.id));
    return exit_success;
}

int list_tokens(const JsonOption& command) {
    const api::TokenList list = api::Gateway::from_environment().list_tokens();
    std::vector<TableRow> rows{{"TOKEN", "NAME", "CREATED", "EXPIRES"}};
    for (const api::TokenInfo& token : list.tokens) {
        rows.push_back({std::to_string(token.id), token.name.empty() ? "-" : token.name,
                        format_time(token.created), token.expires ? format_time(*token.expires) : "never"});
    }
    print(command.json ? api::to_json(list) + "\n" : format_table(rows));
    return exit_success;
}

int revoke_token(const NameArgument& command) {
    api::Gateway gateway = api::Gateway::from_environment();
    const std::string& wanted = command.name;
    std::vector<std::int64_t> ids;
    for (const api::TokenInfo& token : gateway.list_tokens().tokens) {
        const bool matches =
            to_integer<std::int64_t>(wanted) ? std::to_string(token.id) == wanted : token.name == wanted;
        if (matches && !wanted.empty()) ids.push_back(token.id);
    }
    // What was typed may be a token itself, which must not be echoed into a log.
    if (ids.empty())
        fail(ErrorKind::not_found, "you have no token of that number or name",
             Remedy{"see 'htcgrid token list'"});
    for (const std::int64_t id : ids) gateway.revoke_token(id);
    note(fmt::format("Revoked {}.", count_of(std::ssize(ids), "token")));
    return exit_success;
}

}  // namespace htcgrid::cli
