// Follows the events with a cursor in the database, queues each subscriber's milestones, and delivers them in
// order. A callback leaves the queue only once the subscriber has accepted it, so after a crash one may come
// twice, and none is lost. The callback of a job's end waits until the output forwarder has sent the job's
// output.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "gram_adapter/store/subscriptions.hpp"
#include "libhtcgrid/db/hint_bus.hpp"
#include "seg/output_forwarder.hpp"

namespace htcgrid::seg {

struct NotifierOptions {
    std::string conninfo;
    HttpSender::Options sender_options;
    int attempts = 1;  ///< A subscription is given up when a callback has failed this often.
    /// Formats a callback for the protocol that the job came through.
    std::function<Message(const store::DueCallback&, const store::GridJob&, const Progress&)> compose;
};

/// Runs the notifier and the output forwarder for as long as the result lives.
[[nodiscard]] std::shared_ptr<void> start_notifier(NotifierOptions options, db::HintBus& hints);

}  // namespace htcgrid::seg
