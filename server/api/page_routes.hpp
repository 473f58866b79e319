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
[[nodiscard]] Response show_grouped_graph(Call& call);
[[nodiscard]] Response list_failed_tasks(Call& call);
[[nodiscard]] Response show_results(Call& call);
[[nodiscard]] Response show_description(Call& call);
[[nodiscard]] Response report_progress(Call& call);
[[nodiscard]] Response search_jobs(Call& call);
[[nodiscard]] Response show_draft(Call& call);
[[nodiscard]] Response save_draft(Call& call);

}  // namespace htcgrid::server
