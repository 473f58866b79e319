#include "controller/controller.hpp"

#include <unistd.h>

#include <utility>

#include "controller/planner.hpp"
#include "libhtcgrid/config/log.hpp"
#include "libhtcgrid/store/claim.hpp"
#include "libhtcgrid/system/crypto.hpp"
#include "libhtcgrid/system/host.hpp"

namespace htcgrid::controller {
namespace {

using namespace std::chrono_literals;

// A launcher's connection closes a moment before its site knows that it is gone, so after a hint the
// looks come quickly, and then ever more slowly.
constexpr auto shortest_pause = 10ms;
constexpr auto longest_pause = 2000ms;

std::int64_t number_of(PartitionId partition) {
    return static_cast<std::int64_t>(partition);
}

}  // namespace

Controller::Controller(const std::string& conninfo, db::HintBus& hints,
                       std::vector<std::unique_ptr<Site>> sites, Ticket ticket)
    : database_{conninfo, [&hints](const db::Hint& hint) { hints.publish(hint); }},
      sites_{std::move(sites)},
      ticket_{std::move(ticket)},
      subscription_{hints.subscribe([this](const db::Hint& hint) {
          if (!hint.partitions) return;
          const std::scoped_lock lock{mutex_};
          has_hint_ = true;
          hinted_.notify_one();
      })} {
    for (const auto& site : sites_) store::put_site(database_.connection(), site->info());
    thread_ = std::jthread{[this](const std::stop_token& stop) { run(stop); }};
}

void Controller::run(const std::stop_token& stop) {
    log::Complaint complain;
    for (auto pause = shortest_pause; !stop.stop_requested();) {
        for (const auto& site : sites_) {
            try {
                tend(*site);
            } catch (const Error& error) {
                complain(fmt::format("site {} must wait: {}", site->info().name, error.what()));
            }
        }
        std::unique_lock lock{mutex_};
        const bool was_hinted =
            hinted_.wait_for(lock, stop, pause, [&] { return std::exchange(has_hint_, false); });
        pause = was_hinted ? shortest_pause : std::min(2 * pause, longest_pause);
    }
}

void Controller::tend(Site& site) {
    db::Connection& connection = database_.connection();
    SiteState state{.site = site.info(), .partitions = store::live_partitions(connection)};
    std::erase_if(state.partitions,
                  [&](const PartitionInfo& partition) { return partition.site != state.site.name; });
    for (const auto& [id, last_words] : site.find_ended(state.partitions)) {
        store::end_partition(database_, id, last_words);
        site.clean_up(id);
        log::info("partition {} has ended", number_of(id));
        std::erase_if(state.partitions,
                      [ended = id](const PartitionInfo& partition) { return partition.id == ended; });
    }
    // Whoever restarts us may have mended the site, so it gets one try without a wait.
    if (!tried_.insert(&site).second) state.failures = store::recent_failures(connection, state.site.name);
    if (state.site.time_limit) {
        for (auto& queue : store::runnable_queues(connection))
            state.runnable.push_back(std::move(queue.demand));
    }

    const Plan plan = plan_partitions(state);
    for (const PartitionInfo& partition : plan.drain) {
        store::drain_partition(connection, partition.id);
        database_.announce({.partitions = true});
    }
    for (const PartitionInfo& partition : plan.cancel) site.cancel(partition);
    if (plan.start) start_partition(site);
}

void Controller::start_partition(Site& site) {
    const SiteInfo& info = site.info();
    Ticket ticket = ticket_;
    ticket.secret = random_token();
    // Until a site can switch accounts, a partition runs only the tasks of the user that we are.
    const Group group{.owner = account_of(::geteuid()).name};
    ticket.partition =
        store::add_partition(database_.connection(), info.name, group, info.time_limit, ticket.secret);
    std::string handle;
    try {
        handle = site.submit(ticket);
    } catch (const Error& error) {
        log::warn("site {} could not start a partition: {}", info.name, error.what());
        store::end_partition(database_, ticket.partition, error.what());
        site.clean_up(ticket.partition);
        return;
    }
    store::note_partition_handle(database_.connection(), ticket.partition, handle);
    log::info("partition {} is {} at site {}", number_of(ticket.partition), handle, info.name);
    database_.announce({.partitions = true});
}

}  // namespace htcgrid::controller
