#include "libhtcgrid/client/delegation.hpp"

#include "libhtcgrid/auth/issue.hpp"
#include "libhtcgrid/base/url.hpp"
#include "libhtcgrid/json/json.hpp"

namespace htcgrid::api {

void delegate_proxy(Gateway& gateway, const std::string& name, const fs::path& proxy_file) {
    const auth::Credential own = auth::load_credential(proxy_file, proxy_file);
    const std::string path = "/v1/delegations/" + percent_encode(name);
    const auto request = parse_reply<DelegationStep>(gateway.transport().send("POST", path));
    const auth::Credential proxy =
        auth::issue_proxy(own, auth::key_in_request(request.pem), auth::ProxyRights::limited);
    gateway.transport().send("PUT", path, to_json(DelegationStep{auth::to_pem(proxy.chain)}));
}

}  // namespace htcgrid::api
