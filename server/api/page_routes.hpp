// The routes that the status page uses.
#pragma once

#include "server/api/call.hpp"

namespace htcgrid::server {

Response make_link(Call& call);
Response log_in(Call& call);
Response log_out(Call& call);
Response show_history(Call& call);
Response show_summary(Call& call);
Response show_graph(Call& call);
Response show_campaign(Call& call);
Response report_campaign(Call& call);

}  // namespace htcgrid::server
