// The routes for monitoring and for a load balancer.
#pragma once

#include "server/api/call.hpp"

namespace htcgrid::server {

Response show_metrics(Call& call);
/// It succeeds whenever the process serves requests.
Response show_liveness(Call& call);
/// It succeeds if the database answers this gateway. A drain or a closure does not count, since users must
/// still reach a gateway to be told of that.
Response show_readiness(Call& call);

}  // namespace htcgrid::server
