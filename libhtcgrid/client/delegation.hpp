#pragma once

#include "libhtcgrid/client/gateway.hpp"

namespace htcgrid::api {

/// Signs a limited proxy for a key that the gateway makes, so that no private key travels. Jobs refer to it
/// by `name`. Delegating again under that name renews it, for running tasks too.
void delegate_proxy(Gateway& gateway, const std::string& name, const fs::path& proxy_file);

}  // namespace htcgrid::api
