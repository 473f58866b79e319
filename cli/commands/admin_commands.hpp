// The commands under `admin`. Each is one function, which returns the exit status.
#pragma once

#include "cli/commands/common_options.hpp"
#include "libhtcgrid/client/gateway.hpp"
#include "libhtcgrid/json/admin.hpp"
#include "libhtcgrid/json/json.hpp"

namespace htcgrid::cli {

int show_admin_status(const JsonOption& command);

int ban(const api::BanRequest& command);
int unban(const api::BanRequest& command);

int drain(const api::DrainRequest& command);
int resume(const api::DrainRequest& command);
int close_gateway(const api::AdminReason& command);
int reload_settings(const NoOptions& command);

struct AccessCommand {
    api::AccessFilter filter;
    bool json = false;
};
int list_access(const AccessCommand& command);
int revoke_access(const AccessCommand& command);

struct ShareCommand {
    ShareHolder holder;
    /// Each changes one of the terms. The others stay as they are.
    std::vector<std::function<void(api::ShareRequest&)>> changes;
};
int set_share(const ShareCommand& command);
int remove_share(const ShareCommand& command);
int list_shares(const JsonOption& command);

struct AuditCommand {
    api::AuditQuery query;
    bool follows = false;
    bool json = false;
};
int show_audit_log(const AuditCommand& command);

struct AccountingCommand {
    api::AccountingQuery query;
    std::string format = "text";
    std::optional<std::pair<std::string, double>> benchmark;  ///< Its name, and the score of one core.
    bool json = false;
};
int show_accounting(const AccountingCommand& command);

/// Sends a request to a route under /v1/admin, and returns the reply's body.
std::string ask_as_admin(api::Gateway& gateway, const char* method, std::string_view route,
                         std::string_view body = {});

}  // namespace htcgrid::cli
