// Sends jobs' streams from the store to their clients as they grow. A position moves only once the client has
// accepted its piece, so after a crash one piece may come twice, and none is lost.
#pragma once

#include <memory>
#include <string>

#include "libhtcgrid/db/hint_bus.hpp"
#include "seg/http_sender.hpp"

namespace htcgrid::seg {

/// Forwards output for as long as the result lives. A stream is given up when a piece has failed `attempts`
/// times, or for about a minute.
[[nodiscard]] std::shared_ptr<void> start_output_forwarder(const std::string& conninfo,
                                                           const HttpSender::Options& sender_options,
                                                           int attempts, db::HintBus& hints);

}  // namespace htcgrid::seg
