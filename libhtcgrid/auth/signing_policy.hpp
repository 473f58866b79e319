#pragma once

#include <string_view>

namespace htcgrid::auth {

/// Whether the text of a Globus HASH.signing_policy file lets `issuer` sign for `subject`.
[[nodiscard]] bool policy_allows(std::string_view policy, std::string_view issuer, std::string_view subject);

}  // namespace htcgrid::auth
