// The REST interface of NorduGrid's ARC, versions 1.0 and 1.1. docs/grid/arc.md lists where it differs from
// ARC's own.
#pragma once

#include "gram_adapter/protocol/protocol.hpp"

namespace htcgrid::arc {

extern const gram::Protocol protocol;

}  // namespace htcgrid::arc
