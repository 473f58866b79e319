// Turns NorduGrid's xRSL into ADL, as ARC's clients do before they submit. Some clients send xRSL itself.
#pragma once

#include <string>

#include "gram_adapter/language/rsl_syntax.hpp"

namespace htcgrid::arc {

/// Returns the text of an ActivityDescription. As on an ARC server, a time without a unit is in seconds.
[[nodiscard]] std::string xrsl_to_adl(const gram::rsl::Spec& job);

}  // namespace htcgrid::arc
