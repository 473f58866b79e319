// The routes about sites, partitions and their use.
#pragma once

#include "server/api/call.hpp"

namespace htcgrid::server {

Response list_sites(Call& call);
Response define_site(Call& call);
Response remove_site(Call& call);
Response test_site(Call& call);
Response list_pools(Call& call);
Response set_pool(Call& call);
Response remove_pool(Call& call);
Response list_partitions(Call& call);
Response issue_ticket(Call& call);
Response revoke_ticket(Call& call);
Response put_allocation(Call& call);
Response end_allocation(Call& call);
Response show_site_example(Call& call);
Response show_usage(Call& call);

/// Removes other users' partitions, and leaves the shared ones and the caller's own.
void hide_other_users_partitions(const Call& call, std::vector<PartitionInfo>& partitions);

}  // namespace htcgrid::server
