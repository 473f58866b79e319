#include "launcher/dispatcher/matcher.hpp"

#include <algorithm>
#include <set>
#include <tuple>

#include "launcher/dispatcher/turn_order.hpp"

namespace htcgrid::dispatcher {
namespace {

using namespace std::chrono_literals;

/// Shorter tasks are prefetched. For longer ones the round trip to the dispatcher costs a few percent at
/// most.
constexpr auto brief_task_time = 200ms;
/// A job is small if it has at most this many tasks left. It is also the most tasks that are expedited on one
/// launcher in a round.
constexpr int small_job_tasks = 64;
/// A turn is this many tasks while all jobs are streams of brief tasks.
constexpr int stream_turn = 256;
/// Every job that a round serves costs it several rows. So among this many jobs of brief tasks, each of them
/// gets several tasks in its turn.
constexpr int many_brief_jobs = 64;
constexpr int turn_among_many_jobs = 16;

const Shortage short_cores{Obstacle::cores};

struct WaitingJob {
    const store::RunnableJob* job = nullptr;
    OwnerBalances balances;
    std::vector<std::size_t> launchers;  // The launchers that the job fits when they are idle.
    // For each launcher, how many of the job's tasks it must leave to other launchers.
    std::map<std::size_t, std::int64_t> avoided;
    int granted = 0;
    std::int64_t turn = 0;
    // Whether a job of the same owner and of higher priority lacks a resource that this one uses.
    bool is_outranked = false;
    bool is_short_of_cores = false;
    // Whether the job could fill all its launchers, so that spreading it gains nothing.
    bool can_fill_all = false;
    /// A heap of the launchers that have not refused the job in this phase, by their unused cores when last
    /// seen.
    std::vector<std::pair<int, std::ptrdiff_t>> candidates;

    [[nodiscard]] bool is_small() const {
        return job->claimed + std::int64_t{job->available} <= small_job_tasks;
    }
    [[nodiscard]] const Resources& needs() const { return job->demand.resources; }
    [[nodiscard]] std::int64_t tasks_held() const { return job->claimed + granted; }
    [[nodiscard]] const Amounts& pools() const { return job->demand.pools; }
    [[nodiscard]] bool uses(const Shortage& resource) const {
        if (resource.kind == Obstacle::named) return amounts_of(needs())[resource.name] > 0;
        return resource.kind != Obstacle::memory || needs().memory > 0;
    }
    [[nodiscard]] bool has_task_for(std::size_t launcher) const {
        const auto count = avoided.find(launcher);
        return count == avoided.end() || job->available - granted > count->second;
    }
    [[nodiscard]] bool may_prefetch() const {
        return job->mean_run && *job->mean_run < brief_task_time && !job->nears_failure_limit &&
               pools().empty();
    }
};

/// For each resource of a node, the job that has reserved it.
using Reservations = std::map<Shortage, const WaitingJob*>;

class Round {
public:
    Round(std::span<const store::RunnableJob> jobs, std::vector<AvailableLauncher> launchers,
          ShareState shares, PoolState pools)
        : launchers_{std::move(launchers)},
          reserved_(launchers_.size()),
          expedited_(launchers_.size()),
          shares_{std::move(shares)},
          pools_{std::move(pools)} {
        for (const store::RunnableJob& job : jobs) {
            WaitingJob& waiting = waiting_jobs_.emplace_back(
                WaitingJob{.job = &job,
                           .balances = shares_.balances_of(job.demand.owner, job.demand.project),
                           .turn = job.turn});
            for (std::size_t launcher = 0; launcher < launchers_.size(); ++launcher) {
                const AvailableLauncher& one = launchers_[launcher];
                if (!obstacle(job.demand, one.offer) &&
                    std::ranges::count(one.refused_owners, job.demand.owner) == 0)
                    waiting.launchers.push_back(launcher);
            }
            if (job.has_retries) count_avoided(waiting);
            waiting.can_fill_all = !waiting.is_small() && job.available >= room_for(waiting);
            clock_ = std::max({clock_, job.turn, waiting.balances.user->turn});
        }
        const auto is_full_stream = [](const WaitingJob& one) {
            return one.can_fill_all && one.may_prefetch();
        };
        if (std::ranges::count_if(waiting_jobs_, &WaitingJob::may_prefetch) >= many_brief_jobs)
            brief_turn_ = turn_among_many_jobs;
        if (std::ranges::all_of(waiting_jobs_, is_full_stream)) brief_turn_ = stream_turn;
    }

    std::vector<Match> run(std::size_t most) && {
        most_ = most;
        take_turns(&Round::free_room);
        expedite_small_jobs();
        stop_prefetch_for_starved_jobs();
        take_turns(&Round::prefetch_room);
        return std::move(matches_);
    }

private:
    using Place = std::optional<std::size_t> (Round::*)(WaitingJob&);

    void count_avoided(WaitingJob& waiting) const {
        const auto is_its = [&](const store::FailedTask& failed) {
            return failed.group == waiting.job->task_group();
        };
        for (const std::size_t launcher : waiting.launchers) {
            if (const auto count = std::ranges::count_if(launchers_[launcher].avoided, is_its))
                waiting.avoided[launcher] = count;
        }
        if (waiting.avoided.size() == waiting.launchers.size()) waiting.avoided.clear();
    }

    [[nodiscard]] std::int64_t room_for(const WaitingJob& waiting) const {
        std::int64_t room = 0;
        for (const std::size_t launcher : waiting.launchers)
            room += std::max(
                0, unused_cores(launcher) + (waiting.may_prefetch() ? launchers_[launcher].prefetch : 0));
        return room;
    }

    [[nodiscard]] TurnOrder::SortKey sort_key(std::size_t position) const {
        const WaitingJob& waiting = waiting_jobs_[position];
        return {-waiting.job->priority, waiting.tasks_held() * waiting.needs().cpus, waiting.turn, position};
    }

    /// Gives the jobs one turn at a time, until `place` finds no launcher for any of them.
    void take_turns(Place place) {
        TurnOrder order;
        for (std::size_t position = 0; position < waiting_jobs_.size(); ++position) {
            order.add(waiting_jobs_[position].balances, sort_key(position));
            waiting_jobs_[position].candidates.clear();
        }
        while (!order.empty() && matches_.size() < most_) {
            const std::size_t position = order.begin_turn();
            order.end_turn(take_turn(position, place) ? std::optional{sort_key(position)} : std::nullopt);
        }
    }

    /// Returns whether the job may want another turn.
    bool take_turn(std::size_t position, Place place) {
        WaitingJob& waiting = waiting_jobs_[position];
        for (int left = waiting.may_prefetch() ? brief_turn_ : 1; left > 0 && matches_.size() < most_;
             --left) {
            if (waiting.granted >= waiting.job->available) return false;
            if (!is_within_limits(waiting, charge_of(waiting.needs(), 1)) || !has_room_in_pools(waiting))
                return false;
            const auto launcher = (this->*place)(waiting);
            if (!launcher) return false;
            // What a task of whole nodes counts for is known only now.
            if (waiting.needs().mode == NodeMode::co &&
                !is_within_limits(waiting, charge_on(waiting, *launcher)))
                return false;
            grant(position, *launcher);
        }
        return true;
    }

    /// A job that has nothing reserves a full limit on cores or GPUs against the jobs behind it, if it will
    /// be able to start when other tasks end.
    bool is_within_limits(const WaitingJob& waiting, const Charge& task) {
        const auto blocks_even_when_idle = [&](const ShareBalance* balance) {
            return balance->limit_against(task) >= ShareLimit::core_hours || balance->limit_below(task);
        };
        return std::ranges::all_of(waiting.balances.all, [&](const ShareBalance* balance) {
            if (reserved_limits_.contains({balance, ShareLimit::cores}) ||
                (task.devices > 0 && reserved_limits_.contains({balance, ShareLimit::devices})))
                return false;
            const auto limit = balance->limit_against(task);
            if (limit && waiting.tasks_held() == 0 && !waiting.launchers.empty() &&
                std::ranges::none_of(waiting.balances.all, blocks_even_when_idle))
                reserved_limits_.emplace(balance, *limit);
            return !limit;
        });
    }

    [[nodiscard]] Charge charge_on(const WaitingJob& waiting, std::size_t launcher) const {
        return charge_of(waiting.needs(), launchers_[launcher].offer.node.cores);
    }

    /// If a pool is short, a job that has nothing from it reserves it against the jobs behind it.
    bool has_room_in_pools(const WaitingJob& waiting) {
        for (const auto& [name, amount] : waiting.pools()) {
            if (reserved_pools_.contains(name)) return false;
        }
        const std::string_view name = pools_.short_pool(waiting.pools());
        if (name.empty()) return true;
        const auto could_give = [&](const auto& need) { return need.second <= pools_.total[need.first]; };
        if (waiting.tasks_held() == 0 && !waiting.launchers.empty() &&
            std::ranges::all_of(waiting.pools(), could_give))
            reserved_pools_.emplace(name);
        return false;
    }

    void grant(std::size_t position, std::size_t launcher) {
        WaitingJob& waiting = waiting_jobs_[position];
        const ResourceSet size = size_on(waiting, launcher);
        AvailableLauncher& chosen = launchers_[launcher];
        chosen.used += size;
        chosen.devices.take(size, chosen.offer.node);
        pools_.used.add(waiting.pools());
        ++waiting.granted;
        const OwnerBalances& balances = waiting.balances;
        balances.charge(charge_on(waiting, launcher));
        balances.hold_cores(size.cores);
        waiting.turn = balances.user->turn = balances.competitor->turn = ++clock_;
        matches_.push_back({position, launcher, waiting.avoided.contains(launcher)});
    }

    [[nodiscard]] ResourceSet size_on(const WaitingJob& waiting, std::size_t launcher) const {
        return footprint(waiting.needs(), launchers_[launcher].offer.node);
    }

    [[nodiscard]] int unused_cores(std::size_t launcher) const {
        return launchers_[launcher].offer.node.cores - launchers_[launcher].used.cores;
    }

    [[nodiscard]] std::optional<Shortage> reserved_against(const WaitingJob& waiting,
                                                           std::size_t launcher) const {
        for (const auto& [resource, holder] : reserved_[launcher]) {
            if (holder != &waiting && waiting.uses(resource)) return resource;
        }
        return std::nullopt;
    }

    [[nodiscard]] std::optional<Shortage> missing_resource(const WaitingJob& waiting,
                                                           std::size_t launcher) const {
        const AvailableLauncher& one = launchers_[launcher];
        const auto missing = shortage(size_on(waiting, launcher), one.offer.node, one.used, one.devices);
        return missing ? missing : reserved_against(waiting, launcher);
    }

    /// Among the launchers that pass the test, returns the first with the most unused cores. A job that can
    /// fill them all stays with the one that is being filled. Room only shrinks within a phase, so a launcher
    /// that has failed the test is not tested again.
    template <class Test>
    [[nodiscard]] std::optional<std::size_t> pick_launcher(WaitingJob& waiting, Test passes) const {
        const auto suits = [&](std::size_t launcher) {
            return waiting.has_task_for(launcher) && passes(launcher);
        };
        if (waiting.can_fill_all && !matches_.empty()) {
            const std::size_t last = matches_.back().launcher;
            if (std::ranges::binary_search(waiting.launchers, last) && suits(last)) return last;
        }
        auto& heap = waiting.candidates;
        if (heap.empty()) {
            for (const std::size_t launcher : waiting.launchers) {
                if (suits(launcher))
                    heap.emplace_back(unused_cores(launcher), -static_cast<std::ptrdiff_t>(launcher));
            }
            std::ranges::make_heap(heap);
        }
        while (!heap.empty()) {
            const auto launcher = static_cast<std::size_t>(-heap.front().second);
            const bool is_suited = suits(launcher);
            if (is_suited && heap.front().first == unused_cores(launcher)) return launcher;
            std::ranges::pop_heap(heap);
            heap.back().first = unused_cores(launcher);
            is_suited ? static_cast<void>(std::ranges::push_heap(heap)) : heap.pop_back();
        }
        return std::nullopt;
    }

    std::optional<std::size_t> free_room(WaitingJob& waiting) {
        const auto launcher = pick_launcher(
            waiting, [&](std::size_t candidate) { return !missing_resource(waiting, candidate); });
        if (!launcher && !waiting.launchers.empty()) note_blocked(waiting);
        return launcher;
    }

    void note_blocked(WaitingJob& waiting) {
        std::size_t nearest = waiting.launchers.front();
        const auto nearness = [&](std::size_t launcher) {
            return std::pair{missing_resource(waiting, launcher), unused_cores(launcher)};
        };
        for (const std::size_t launcher : waiting.launchers) {
            if (nearness(launcher) > nearness(nearest)) nearest = launcher;
        }
        const Shortage missing = missing_resource(waiting, nearest).value_or(short_cores);
        // An owner's jobs come here in order of priority.
        auto& top_priorities = top_priorities_[waiting.job->demand.owner];
        top_priorities.try_emplace(missing, waiting.job->priority);
        waiting.is_outranked = std::ranges::any_of(top_priorities, [&](const auto& top) {
            return top.second > waiting.job->priority && waiting.uses(top.first);
        });
        waiting.is_short_of_cores = missing == short_cores && !waiting.is_outranked;
        if (waiting.is_short_of_cores) short_of_cores_.push_back(&waiting);
        // A job with a task running gets room for its next when that one ends.
        if (waiting.tasks_held() == 0 && !waiting.is_outranked)
            reserved_[nearest].try_emplace(missing, &waiting);
    }

    void expedite_small_jobs() {
        const auto is_stream = [](const WaitingJob* waiting) {
            return !waiting->is_small() && waiting->may_prefetch() && waiting->tasks_held() > 0;
        };
        if (std::ranges::none_of(short_of_cores_, is_stream)) return;
        const std::size_t earlier = matches_.size();
        take_turns(&Round::expedited_room);
        for (Match& match : std::span{matches_}.subspan(earlier)) match.is_expedited = true;
    }

    /// A job whose tasks may be long gets only one expedited task.
    std::optional<std::size_t> expedited_room(WaitingJob& waiting) {
        if (!waiting.is_small() || !waiting.is_short_of_cores || !waiting.pools().empty() ||
            (!waiting.may_prefetch() && waiting.tasks_held() > 0))
            return std::nullopt;
        const auto launcher = pick_launcher(waiting, [&](std::size_t candidate) {
            return unused_cores(candidate) < 0 && expedited_[candidate] < small_job_tasks &&
                   size_on(waiting, candidate).cores == 1 && !reserved_against(waiting, candidate) &&
                   missing_resource(waiting, candidate) == short_cores;
        });
        if (!launcher) return std::nullopt;
        expedited_[*launcher] += waiting.may_prefetch() ? 1 : small_job_tasks;
        std::erase_if(reserved_[*launcher], [&](const auto& entry) { return entry.second == &waiting; });
        return launcher;
    }

    /// A launcher that always has tasks prefetched never has a free core for a job of long tasks.
    void stop_prefetch_for_starved_jobs() {
        for (const WaitingJob* waiting : short_of_cores_) {
            if (waiting->may_prefetch() || waiting->granted == waiting->job->available) continue;
            std::int64_t cores = 0;
            for (const std::size_t launcher : waiting->launchers)
                cores += launchers_[launcher].offer.node.cores;
            const std::int64_t wanted = (waiting->tasks_held() + 1) * waiting->needs().cpus;
            if (waiting->tasks_held() > 0 && wanted > cores / std::ssize(short_of_cores_)) continue;
            for (const std::size_t launcher : waiting->launchers) launchers_[launcher].prefetch = 0;
        }
    }

    std::optional<std::size_t> prefetch_room(WaitingJob& waiting) {
        if (!waiting.may_prefetch() || waiting.is_outranked) return std::nullopt;
        return pick_launcher(waiting, [&](std::size_t launcher) {
            // Memory or a GPU will soon be free only if one of the job's own brief tasks has it.
            const bool will_have_room =
                waiting.tasks_held() > 0 || missing_resource(waiting, launcher) == short_cores;
            const int prefetch = launchers_[launcher].prefetch;
            return will_have_room && !reserved_against(waiting, launcher) && prefetch > 0 &&
                   size_on(waiting, launcher).cores <= unused_cores(launcher) + prefetch;
        });
    }

    std::vector<WaitingJob> waiting_jobs_;
    std::vector<AvailableLauncher> launchers_;
    std::vector<Reservations> reserved_;
    std::vector<int> expedited_;  // The number of expedited tasks on each launcher.
    ShareState shares_;
    std::set<std::pair<const ShareBalance*, ShareLimit>> reserved_limits_;
    PoolState pools_;
    std::set<std::string> reserved_pools_;
    // For each owner and resource, the highest priority of a job that lacks the resource.
    std::map<std::string, std::map<Shortage, int>> top_priorities_;
    std::vector<const WaitingJob*> short_of_cores_;
    std::int64_t clock_ = 0;
    int brief_turn_ = 1;  // The tasks in one turn of a job whose tasks are brief.
    std::vector<Match> matches_;
    std::size_t most_ = 0;
};

}  // namespace

std::vector<Match> match(std::span<const store::RunnableJob> jobs, std::vector<AvailableLauncher> launchers,
                         ShareState shares, PoolState pools, std::size_t most) {
    return Round{jobs, std::move(launchers), std::move(shares), std::move(pools)}.run(most);
}

}  // namespace htcgrid::dispatcher
