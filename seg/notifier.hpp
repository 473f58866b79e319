// Follows the events with a cursor in the database, queues each subscriber's milestones, and delivers
// them in order. A notice leaves the queue only once it has been taken, so after a crash one may come
// twice, and none is lost. News of a job's end waits for the relayer.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "libhtcgrid/db/hint_bus.hpp"
#include "libhtcgrid/store/subscriptions.hpp"
#include "seg/relayer.hpp"

namespace htcgrid::seg {

class Notifier {
public:
    /// The door's wording of a notice.
    using Compose = std::function<Message(const store::Notice&, const store::GridJob&, const Progress&)>;

    struct Options {
        std::string conninfo;
        Courier::Options courier;
        int attempts = 1;  ///< A subscription is given up when a notice has failed this often.
        Compose compose;
    };

    Notifier(Options options, db::HintBus& hints);
    Notifier(const Notifier&) = delete;
    Notifier& operator=(const Notifier&) = delete;
    ~Notifier();

private:
    class Worker;
    Relayer relayer_;
    std::unique_ptr<Worker> worker_;
};

}  // namespace htcgrid::seg
