// Seeded runs of everything at once. The books must balance throughout, and every task must end.
#include <random>

#include "tests/database/rig.hpp"

using namespace htcgrid;

namespace {

class Storm : public Rig {
public:
    explicit Storm(unsigned seed) : random_{seed} {
        for (int i = 0; i < 3; ++i)
            launchers_.emplace_back(*this, test_dispatchers_.at(i % 2), ResourceSet{.cores = 2});
        add_job();
    }

    void stir() {
        const int choice = below(20);
        if (choice < 2) return add_job();
        if (choice < 6) return act_at_random();
        PlayedLauncher& launcher = launchers_[below(3)];
        launcher.prefetch = below(4);
        launcher.report({});
        if (choice == 6) lose(launcher);
        if (choice == 7 || launcher.is_cut_off()) reconnect(launcher);
        if (launcher.held.empty()) return;
        const AttemptKey attempt = launcher.held[below(std::ssize(launcher.held))];
        if (choice < 11) {
            launcher.start(attempt);
        } else if (choice == 11) {
            launcher.give_back(attempt);
        } else {
            launcher.finish(attempt, below(4) == 0 ? 1 : 0);
        }
    }

    void check_books() {
        for (const auto& [job, size] : jobs_) {
            TaskCounts counted;
            for (const TaskStatus& one : store::task_page(connection, "ann", job, {}).tasks) {
                ++count_in(counted, one.state);
                BOOST_REQUIRE_EQUAL(one.attempts, std::ssize(one.history));
            }
            TaskCounts kept = status(job).counts;
            BOOST_REQUIRE_EQUAL(counted.total(), size);
            for (const TaskState state : every_state)
                BOOST_REQUIRE_EQUAL(count_in(kept, state), count_in(counted, state));
        }
        BOOST_REQUIRE_EQUAL(number_from("(select sum(claimed) from job) - (select count(*) from claim)"), 0);
        // No task is in a launcher's hands, or ready for them, before its parents are done.
        BOOST_REQUIRE_EQUAL(number_from(R"(
            (select count(*) from claim, gate_of_task(job_id, task_index) where gate <> 'open') +
            (select count(*) from task_span, gate_of_task(job_id, last_index) where state in ('ready', 'done') and gate <> 'open'))"),
                            0);
        // And none waits, or stays cancelled for a parent, without cause.
        BOOST_REQUIRE_EQUAL(number_from(R"(
            select count(*) from task_span, gate_of_task(job_id, last_index)
            where (state = 'waiting' and gate <> 'closed') or (reason = 'dependency' and gate <> 'broken'))"),
                            0);
    }

    void calm_down() {
        for (const auto& [job, size] : jobs_) act({job}, Action::release);
        for (PlayedLauncher& launcher : launchers_) reconnect(launcher);
        for (int quiet_rounds = 0; quiet_rounds < 2; ++quiet_rounds) {
            for (PlayedLauncher& launcher : launchers_) {
                if (!launcher.work().empty()) quiet_rounds = -1;
            }
        }
        for (const auto& [job, size] : jobs_) BOOST_TEST(has_ended(status(job).state), states(job));
    }

    /// Replays the events: each must be a step of the state table, and they must lead to the present.
    void check_events() {
        for (const auto& [job, size] : jobs_) {
            std::map<TaskIndex, TaskState> replayed;
            for (const api::Event& event : store::job_events(connection, "ann", job, 0, 10'000)) {
                if (!event.tasks) continue;
                const IndexRange tasks = *event.tasks;
                for (std::int64_t i = 0; i < size_of(tasks); ++i) {
                    const auto [entry, is_new] = replayed.try_emplace(index_at(tasks, i), event.state);
                    BOOST_TEST((is_new || is_allowed(entry->second, event.state)));
                    entry->second = event.state;
                }
            }
            BOOST_TEST(std::ssize(replayed) == size);
            for (const auto& [index, state] : replayed) BOOST_TEST(task(job, index).state == state);
        }
    }

private:
    int below(std::int64_t bound) { return static_cast<int>(random_() % bound); }

    Target some_target() {
        const auto& [job, size] = jobs_[below(std::ssize(jobs_))];
        return {job, below(2) == 0 ? std::nullopt : std::optional{1 + below(size)}};
    }

    void add_job() {
        const TaskIndex size = 1 + below(8);
        JobDescription job{
            .array = {{1, size}}, .priority = below(2), .retries = below(2), .hold = below(6) == 0};
        if (below(4) == 0) job.max_failures = 1;
        if (below(4) == 0) job.max_running = 2;
        if (!jobs_.empty() && below(3) == 0) job.after = {some_target(), some_target()};
        for (TaskIndex child = below(2) == 0 ? 2 : size + 1; child <= size; ++child) {
            for (int parents = below(3); parents > 0; --parents)
                job.edges.push_back({1 + below(child - 1), child});
        }
        jobs_.emplace_back(submit(job), size);
    }

    void act_at_random() {
        constexpr std::array actions{Action::cancel,  Action::hold,  Action::release,
                                     Action::release, Action::retry, Action::retry};
        const Target target = some_target();
        act(target, actions.at(below(actions.size())));
    }

    void lose(const PlayedLauncher& launcher) { lose_launchers("token = '" + launcher.hello.token() + "'"); }

    void reconnect(PlayedLauncher& launcher) {
        launcher.connect(test_dispatchers_.at(below(2)));
        if (!launcher.refusal) return;
        launcher.hello.set_token(launcher.hello.token() + "x");
        launcher.connect(test_dispatchers_.at(below(2)));
    }

    std::mt19937 random_;
    std::array<TestDispatcher, 2> test_dispatchers_{TestDispatcher{*this}, TestDispatcher{*this}};
    std::vector<PlayedLauncher> launchers_;
    std::vector<std::pair<JobId, TaskIndex>> jobs_;
};

}  // namespace

BOOST_AUTO_TEST_SUITE(random_histories)

BOOST_AUTO_TEST_CASE(counts_events_and_dependencies_stay_true) {
    for (unsigned seed = 1; seed <= 8; ++seed) {
        BOOST_TEST_INFO_SCOPE("seed " << seed);
        Storm storm{seed};
        for (int step = 1; step <= 250; ++step) {
            storm.stir();
            if (step % 25 == 0) storm.check_books();
        }
        storm.calm_down();
        storm.check_books();
        storm.check_events();
    }
}

BOOST_AUTO_TEST_SUITE_END()
