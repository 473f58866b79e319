#pragma once

#include <string_view>

namespace htcgrid::identity {

/// Whether the text of a Globus HASH.signing_policy file lets `issuer` sign for `subject`.
[[nodiscard]] bool policy_allows(std::string_view policy, std::string_view issuer, std::string_view subject);

}  // namespace htcgrid::identity
