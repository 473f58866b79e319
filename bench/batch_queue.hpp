// A simulated batch scheduler: first come, first served, with EASY backfilling.
#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <optional>

#include <htcgrid/job.hpp>

namespace htcgrid::bench {

class BatchQueue {
public:
    struct Request {
        std::int64_t id = 0;  ///< It is 0 for the jobs of other users.
        int nodes = 1;
        Duration limit{};
        Duration length{};
    };

    explicit BatchQueue(int nodes) : free_{nodes} {}

    void submit(const Request& request);
    void cancel(std::int64_t id);

    /// Ends the jobs that are due, and starts those that can. Returns the ids of ours that have started.
    [[nodiscard]] std::vector<std::int64_t> advance(Duration now);
    [[nodiscard]] Duration next_end() const {
        return running_.empty() ? Duration::max() : running_.begin()->first;
    }

private:
    struct Run {
        Request request;
        Duration deadline{};
    };

    /// Returns the time at which the running jobs' limits will have freed `nodes` nodes, and how many more
    /// are free then.
    [[nodiscard]] std::pair<Duration, int> reservation_for(int nodes) const;

    int free_;
    std::list<Request> waiting_;
    std::multimap<Duration, Run> running_;  // The key is the time at which a job really ends.
    bool has_changed_ = false;
};

}  // namespace htcgrid::bench
