// The two steps of a delegation, which ARC's interface and the JSON API share. See store/delegations.hpp.
#pragma once

#include "gram_adapter/store/delegations.hpp"

namespace htcgrid::gram {

/// Returns the certificate request in PEM.
[[nodiscard]] std::string request_proxy(db::Connection& connection, const auth::Caller& caller,
                                        const std::string& name);

/// Takes the signed proxy and its chain, in PEM. A caller who has shown a certificate may delegate only that.
void accept_proxy(store::Database& database, const auth::Caller& caller, const std::string& name,
                  std::string_view pem, const std::optional<fs::path>& ca_directory);

}  // namespace htcgrid::gram
