// The routes under /v1/admin.
#pragma once

#include "server/api/call.hpp"

namespace htcgrid::server {

Response intervene(Call& call);
Response show_admin_status(Call& call);
Response ban(Call& call);
Response unban(Call& call);
Response drain(Call& call);
Response close_gateway(Call& call);
Response resume(Call& call);
Response reload_settings(Call& call);
Response list_access(Call& call);
Response revoke_access(Call& call);
Response list_shares(Call& call);
Response put_share(Call& call);
Response remove_share(Call& call);
Response read_audit_log(Call& call);
Response read_accounting(Call& call);

}  // namespace htcgrid::server
