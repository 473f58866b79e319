// Follows the events with a cursor in the database, queues each subscriber's milestones, and delivers
// them in order. A notice leaves the queue only once it has been taken, so after a crash one may come
// twice, and none is lost.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "libhtcgrid/db/hint_bus.hpp"
#include "seg/courier.hpp"

namespace htcgrid::seg {

/// After a notice has failed so many times.
[[nodiscard]] Duration pause_after(int failures);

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
    std::unique_ptr<Worker> worker_;
};

}  // namespace htcgrid::seg
