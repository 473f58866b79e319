#include "server/reaper.hpp"

#include "libhtcgrid/config/log.hpp"
#include "libhtcgrid/db/doorbell.hpp"
#include "libhtcgrid/store/grid_jobs.hpp"

namespace htcgrid::server {

std::jthread start_reaper(const std::string& conninfo, db::HintBus& hints) {
    using namespace std::chrono_literals;
    return std::jthread{[conninfo, &hints](const std::stop_token& stop) {
        store::Database database{conninfo, [&](const db::Hint& hint) { hints.publish(hint); }};
        db::Doorbell doorbell{hints, [](const db::Hint& hint) { return hint.endings; }};
        log::Complaint complain;
        while (!stop.stop_requested()) {
            Duration pause = 1s;
            try {
                pause = store::reap_resources(database).value_or(store::reaping_interval);
            } catch (const Error& error) {
                complain(fmt::format("termination times are held up: {}", error.what()));
            }
            doorbell.wait(stop, std::clamp<Duration>(pause, 10ms, store::reaping_interval));
        }
    }};
}

}  // namespace htcgrid::server
