#include "launcher/dispatcher/matcher.hpp"

#include <algorithm>
#include <set>
#include <tuple>

namespace htcgrid::dispatcher {
namespace {

using namespace std::chrono_literals;

/// For longer tasks the trip to the dispatcher between two of them costs a few percent at most.
constexpr auto brief = 200ms;
/// The most tasks that a small job has left, and that go ahead on one launcher in a round.
constexpr int few = 64;
/// The tasks of one turn, while there are only streams to serve.
constexpr int stream_turn = 256;

struct Contender {
    const store::RunnableJob* job = nullptr;
    std::vector<std::size_t> takers;              // Those that it fits when they are idle.
    std::map<std::size_t, std::int64_t> shunned;  // How many of its tasks each taker is to leave to others.
    int granted = 0;
    std::int64_t turn = 0;
    bool is_outranked = false;  // A job of its owner, of higher priority, lacks something that it uses.
    bool is_short_of_cores = false;
    bool is_plentiful = false;  // It could fill all the room of its takers, so spreading gains nothing.
    /// A heap of the takers that have not turned it down in this phase, by their unused cores when last seen.
    std::vector<std::pair<int, std::ptrdiff_t>> candidates;

    [[nodiscard]] bool is_small() const { return job->claimed + std::int64_t{job->available} <= few; }
    [[nodiscard]] const Resources& needs() const { return job->demand.resources; }
    [[nodiscard]] std::int64_t tasks_held() const { return job->claimed + granted; }
    [[nodiscard]] bool uses(Obstacle resource) const {
        if (resource == Obstacle::gpus) return needs().gpus > 0;
        return resource != Obstacle::memory || needs().memory > 0;
    }
    [[nodiscard]] bool has_task_for(std::size_t taker) const {
        const auto count = shunned.find(taker);
        return count == shunned.end() || job->available - granted > count->second;
    }
    [[nodiscard]] bool may_prefetch() const {
        return job->mean_run && *job->mean_run < brief && !job->nears_failure_limit;
    }
};

/// For each resource of a node, the job that it is being kept for.
using Reservations = std::map<Obstacle, const Contender*>;

class Round {
public:
    Round(std::span<const store::RunnableJob> jobs, std::vector<Taker> takers,
          std::map<std::string, OwnerShare> owners)
        : takers_{std::move(takers)},
          reserved_(takers_.size()),
          ahead_(takers_.size()),
          owners_{std::move(owners)} {
        for (const store::RunnableJob& job : jobs) {
            Contender& contender = contenders_.emplace_back(Contender{.job = &job, .turn = job.turn});
            for (std::size_t taker = 0; taker < takers_.size(); ++taker) {
                if (!obstacle(job.demand, takers_[taker].offer)) contender.takers.push_back(taker);
            }
            if (job.has_retries) count_shunned(contender);
            contender.is_plentiful = !contender.is_small() && job.available >= room_for(contender);
            clock_ = std::max({clock_, job.turn, owners_[job.demand.owner].turn});
        }
        const auto is_full_stream = [](const Contender& one) {
            return one.is_plentiful && one.may_prefetch();
        };
        if (std::ranges::all_of(contenders_, is_full_stream)) turn_length_ = stream_turn;
    }

    std::vector<Match> run() && {
        take_turns(&Round::free_room);
        let_small_jobs_ahead();
        reserve_for_the_starving();
        take_turns(&Round::prefetch_room);
        return std::move(matches_);
    }

private:
    using Place = std::optional<std::size_t> (Round::*)(Contender&);
    using Rank = std::tuple<int, std::int64_t, std::int64_t, std::size_t>;

    void count_shunned(Contender& contender) const {
        const auto is_its = [&](const AttemptKey& failed) {
            return failed.job == contender.job->id && contains(contender.job->indices, failed.index);
        };
        for (const std::size_t taker : contender.takers) {
            if (const auto count = std::ranges::count_if(takers_[taker].shunned, is_its))
                contender.shunned[taker] = count;
        }
        if (contender.shunned.size() == contender.takers.size()) contender.shunned.clear();
    }

    [[nodiscard]] std::int64_t room_for(const Contender& contender) const {
        std::int64_t room = 0;
        for (const std::size_t taker : contender.takers)
            room +=
                std::max(0, unused(taker).cores + (contender.may_prefetch() ? takers_[taker].prefetch : 0));
        return room;
    }

    [[nodiscard]] Rank rank(std::size_t position) const {
        const Contender& contender = contenders_[position];
        return {-contender.job->priority, contender.tasks_held() * contender.needs().cpus, contender.turn,
                position};
    }

    /// Gives out a turn at a time, until `place` has turned every job down.
    void take_turns(Place place) {
        std::map<std::string, std::set<Rank>> lines;
        for (std::size_t position = 0; position < contenders_.size(); ++position) {
            lines[contenders_[position].job->demand.owner].insert(rank(position));
            contenders_[position].candidates.clear();
        }
        while (!lines.empty() && matches_.size() < most_matches) {
            const auto line = std::ranges::min_element(lines, {}, [&](const auto& entry) {
                const OwnerShare& share = owners_[entry.first];
                return std::pair{share.cores, share.turn};
            });
            const std::size_t position = std::get<3>(line->second.extract(line->second.begin()).value());
            if (take_turn(position, place)) line->second.insert(rank(position));
            if (line->second.empty()) lines.erase(line);
        }
    }

    /// Returns whether the job may want another.
    bool take_turn(std::size_t position, Place place) {
        Contender& contender = contenders_[position];
        for (int left = turn_length_; left > 0 && matches_.size() < most_matches; --left) {
            if (contender.granted >= contender.job->available) return false;
            const auto taker = (this->*place)(contender);
            if (!taker) return false;
            grant(position, *taker);
        }
        return true;
    }

    void grant(std::size_t position, std::size_t taker) {
        Contender& contender = contenders_[position];
        const Capacity size = size_on(contender, taker);
        takers_[taker].used += size;
        ++contender.granted;
        OwnerShare& owner = owners_[contender.job->demand.owner];
        owner.cores += size.cores;
        contender.turn = owner.turn = ++clock_;
        matches_.push_back({position, taker, contender.shunned.contains(taker)});
    }

    [[nodiscard]] Capacity size_on(const Contender& contender, std::size_t taker) const {
        return footprint(contender.needs(), takers_[taker].offer.node);
    }

    [[nodiscard]] Capacity unused(std::size_t taker) const {
        Capacity left = takers_[taker].offer.node;
        left -= takers_[taker].used;
        return left;
    }

    [[nodiscard]] std::optional<Obstacle> kept_from(const Contender& contender, std::size_t taker) const {
        for (const auto& [resource, holder] : reserved_[taker]) {
            if (holder != &contender && contender.uses(resource)) return resource;
        }
        return std::nullopt;
    }

    [[nodiscard]] std::optional<Obstacle> lack(const Contender& contender, std::size_t taker) const {
        const auto missing = shortage(size_on(contender, taker), unused(taker));
        return missing ? missing : kept_from(contender, taker);
    }

    /// Of the takers that pass the test, the first with the most unused cores, or for a plentiful job the one
    /// that is being filled. Room only shrinks within a phase, so one that has failed is not asked again.
    template <class Test>
    [[nodiscard]] std::optional<std::size_t> roomiest(Contender& contender, Test passes) const {
        const auto suits = [&](std::size_t taker) { return contender.has_task_for(taker) && passes(taker); };
        if (contender.is_plentiful && !matches_.empty()) {
            const std::size_t last = matches_.back().taker;
            if (std::ranges::binary_search(contender.takers, last) && suits(last)) return last;
        }
        auto& heap = contender.candidates;
        if (heap.empty()) {
            for (const std::size_t taker : contender.takers) {
                if (suits(taker)) heap.emplace_back(unused(taker).cores, -static_cast<std::ptrdiff_t>(taker));
            }
            std::ranges::make_heap(heap);
        }
        while (!heap.empty()) {
            const auto taker = static_cast<std::size_t>(-heap.front().second);
            const bool is_suited = suits(taker);
            if (is_suited && heap.front().first == unused(taker).cores) return taker;
            std::ranges::pop_heap(heap);
            heap.back().first = unused(taker).cores;
            is_suited ? static_cast<void>(std::ranges::push_heap(heap)) : heap.pop_back();
        }
        return std::nullopt;
    }

    std::optional<std::size_t> free_room(Contender& contender) {
        const auto taker =
            roomiest(contender, [&](std::size_t candidate) { return !lack(contender, candidate); });
        if (!taker && !contender.takers.empty()) note_blocked(contender);
        return taker;
    }

    void note_blocked(Contender& contender) {
        std::size_t nearest = contender.takers.front();
        const auto nearness = [&](std::size_t taker) {
            return std::pair{lack(contender, taker), unused(taker).cores};
        };
        for (const std::size_t taker : contender.takers) {
            if (nearness(taker) > nearness(nearest)) nearest = taker;
        }
        const Obstacle missing = lack(contender, nearest).value_or(Obstacle::cores);
        // An owner's jobs come here in order of priority.
        auto& top_priorities = top_priorities_[contender.job->demand.owner];
        top_priorities.try_emplace(missing, contender.job->priority);
        contender.is_outranked = std::ranges::any_of(top_priorities, [&](const auto& top) {
            return top.second > contender.job->priority && contender.uses(top.first);
        });
        contender.is_short_of_cores = missing == Obstacle::cores && !contender.is_outranked;
        if (contender.is_short_of_cores) short_of_cores_.push_back(&contender);
        // A job with a task running gets room for its next when that one ends.
        if (contender.tasks_held() == 0 && !contender.is_outranked)
            reserved_[nearest].try_emplace(missing, &contender);
    }

    void let_small_jobs_ahead() {
        const auto is_stream = [](const Contender* contender) {
            return !contender->is_small() && contender->may_prefetch() && contender->tasks_held() > 0;
        };
        if (std::ranges::none_of(short_of_cores_, is_stream)) return;
        const std::size_t earlier = matches_.size();
        take_turns(&Round::room_ahead);
        for (Match& match : std::span{matches_}.subspan(earlier)) match.goes_ahead = true;
    }

    /// A task that may be long goes ahead alone.
    std::optional<std::size_t> room_ahead(Contender& contender) {
        if (!contender.is_small() || !contender.is_short_of_cores ||
            (!contender.may_prefetch() && contender.tasks_held() > 0))
            return std::nullopt;
        const auto taker = roomiest(contender, [&](std::size_t candidate) {
            return unused(candidate).cores < 0 && ahead_[candidate] < few &&
                   size_on(contender, candidate).cores == 1 && !kept_from(contender, candidate) &&
                   lack(contender, candidate) == Obstacle::cores;
        });
        if (!taker) return std::nullopt;
        ahead_[*taker] += contender.may_prefetch() ? 1 : few;
        std::erase_if(reserved_[*taker], [&](const auto& entry) { return entry.second == &contender; });
        return taker;
    }

    /// A launcher that always has tasks prefetched never has a free core for a job of long tasks.
    void reserve_for_the_starving() {
        for (const Contender* contender : short_of_cores_) {
            if (contender->may_prefetch() || contender->granted == contender->job->available) continue;
            std::int64_t cores = 0;
            for (const std::size_t taker : contender->takers) cores += takers_[taker].offer.node.cores;
            const std::int64_t wanted = (contender->tasks_held() + 1) * contender->needs().cpus;
            if (contender->tasks_held() > 0 && wanted > cores / std::ssize(short_of_cores_)) continue;
            for (const std::size_t taker : contender->takers) takers_[taker].prefetch = 0;
        }
    }

    std::optional<std::size_t> prefetch_room(Contender& contender) {
        if (!contender.may_prefetch() || contender.is_outranked) return std::nullopt;
        return roomiest(contender, [&](std::size_t taker) {
            // Memory or a GPU will soon be free only if one of the job's own brief tasks has it.
            const bool can_follow = contender.tasks_held() > 0 || lack(contender, taker) == Obstacle::cores;
            const int prefetch = takers_[taker].prefetch;
            return can_follow && !kept_from(contender, taker) && prefetch > 0 &&
                   size_on(contender, taker).cores <= unused(taker).cores + prefetch;
        });
    }

    std::vector<Contender> contenders_;
    std::vector<Taker> takers_;
    std::vector<Reservations> reserved_;
    std::vector<int> ahead_;  // By taker.
    std::map<std::string, OwnerShare> owners_;
    std::map<std::string, std::map<Obstacle, int>> top_priorities_;  // By owner, and by what is lacked.
    std::vector<const Contender*> short_of_cores_;
    std::int64_t clock_ = 0;
    int turn_length_ = 1;
    std::vector<Match> matches_;
};

}  // namespace

std::vector<Match> match(std::span<const store::RunnableJob> jobs, std::vector<Taker> takers,
                         std::map<std::string, OwnerShare> owners) {
    return Round{jobs, std::move(takers), std::move(owners)}.run();
}

}  // namespace htcgrid::dispatcher
