#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <set>
#include <thread>
#include <vector>

#include "controller/site.hpp"
#include "libhtcgrid/db/hint_bus.hpp"
#include "libhtcgrid/store/database.hpp"

namespace htcgrid::controller {

/// Keeps the partitions in the database and those at the sites in step, on a thread of its own.
class Controller {
public:
    /// `ticket` has the dispatchers and their certificate. The sites are in the database on return.
    Controller(const std::string& conninfo, db::HintBus& hints, std::vector<std::unique_ptr<Site>> sites,
               Ticket ticket);

private:
    void run(const std::stop_token& stop);
    void tend(Site& site);
    void start_partition(Site& site);

    store::Database database_;
    std::vector<std::unique_ptr<Site>> sites_;
    Ticket ticket_;
    std::set<const Site*> tried_;
    std::mutex mutex_;
    std::condition_variable_any hinted_;
    bool has_hint_ = false;
    db::HintBus::Subscription subscription_;
    std::jthread thread_;
};

}  // namespace htcgrid::controller
