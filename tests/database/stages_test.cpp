// Staged jobs under seeded storms of cancels, holds, failures and retries of their parents.
#include "libhtcgrid/model/stages.hpp"

#include <random>

#include "gram_adapter/store/progress.hpp"
#include "libhtcgrid/store/ledger.hpp"
#include "tests/database/rig.hpp"

using namespace htcgrid;

namespace {

class StagedStorm : public Rig {
public:
    explicit StagedStorm(unsigned seed) : dice_{seed} {}

    void stir() {
        const int choice = roll(10);
        if (choice < 2 || jobs_.empty()) return add_job();
        if (choice < 5) return meddle(jobs_[roll(std::ssize(jobs_))]);
        if (choice < 6) act({parent_}, Action::retry);
        launcher_.report({});
        if (launcher_.held.empty()) return;
        const AttemptKey attempt = launcher_.held[roll(std::ssize(launcher_.held))];
        check_its_turn(attempt);
        if (launcher_.to_stop.contains(attempt)) return launcher_.give_back(attempt);
        roll(3) == 0 ? launcher_.start(attempt) : launcher_.finish(attempt, roll(3) / 2);
    }

    void calm_down_and_check() {
        for (const Staged& job : jobs_) act({job.id}, Action::release);
        launcher_.work();
        act({parent_}, Action::retry);
        launcher_.work();
        for (const Staged& job : jobs_) {
            BOOST_TEST_INFO_SCOPE("job " << number(job.id) << ": " << states(job.id));
            BOOST_TEST(has_ended(status(job.id).state));
            BOOST_TEST(store::read_progress(connection, {&job.id, 1}).front().milestones.back().is_final());
            const int clean_ups = task(job.id, index_of(Stage::clean_up, job.copies)).attempts;
            if (job.stages_out &&
                task(job.id, index_of(Stage::stage_out, job.copies)).state == TaskState::failed) {
                BOOST_TEST(clean_ups == 0);
            } else if (job.must_clean_up) {
                BOOST_TEST(clean_ups == 1);
            }
        }
    }

private:
    struct Staged {
        JobId id{};
        TaskIndex copies = 1;
        bool stages_out = false;
        bool must_clean_up = true;
    };

    int roll(std::int64_t sides) { return static_cast<int>(dice_() % sides); }

    void add_job() {
        const std::vector<Transfer> files{{"file:///a", "file:///b"}};
        StagingOptions staging{.clean_up = {"file:///b"}};
        if (roll(3) > 0) staging.inputs = files;
        if (roll(3) > 0) staging.outputs = files;
        if (roll(2) > 0) staging.hold = static_cast<Stage>(roll(4));
        const TaskIndex copies = 1 + roll(3);
        JobDescription job{.array = {{1, copies}}, .staging = staging};
        if (roll(3) == 0) job.after = {{parent_}};
        jobs_.push_back({submit(job), copies, !staging.outputs.empty()});
    }

    void meddle(Staged& job) {
        const int choice = roll(6);
        if (choice == 0) {
            return database.change([&](store::Ledger& ledger) {
                ledger.lock({job.id});
                store::cancel_except_clean_up(ledger, job.id);
            });
        }
        const auto tasks = store::task_page(connection, "ann", job.id, {}).tasks;
        Target target{job.id};
        if (roll(3) > 0) target.index = tasks[roll(std::ssize(tasks))].index;
        if (choice > 2) return static_cast<void>(act(target, choice == 3 ? Action::hold : Action::release));
        if (target.index.value_or(tasks.back().index) == tasks.back().index) job.must_clean_up = false;
        act(target, Action::cancel);
    }

    void check_its_turn(const AttemptKey& attempt) {
        const auto job = std::ranges::find(jobs_, attempt.job, &Staged::id);
        if (job == jobs_.end()) return;
        const Stage stage = stage_at(attempt.index, job->copies);
        for (const TaskStatus& other : store::task_page(connection, "ann", job->id, {}).tasks) {
            const Stage earlier = stage_at(other.index, job->copies);
            if (earlier >= stage) continue;
            BOOST_TEST(has_ended(other.state));
            if (earlier == Stage::stage_in && stage != Stage::clean_up)
                BOOST_TEST(other.state == TaskState::done);
        }
    }

    std::mt19937 dice_;
    TestDispatcher test_dispatcher_{*this};
    PlayedLauncher launcher_{*this, test_dispatcher_, {.cores = 4}};
    JobId parent_ = submit_array(4);
    std::vector<Staged> jobs_;
};

}  // namespace

BOOST_AUTO_TEST_SUITE(staged_histories)

BOOST_AUTO_TEST_CASE(stages_keep_their_order_and_the_clean_up_runs_unless_the_stage_out_failed) {
    for (unsigned seed = 1; seed <= 6; ++seed) {
        BOOST_TEST_INFO_SCOPE("seed " << seed);
        StagedStorm storm{seed};
        for (int step = 0; step < 200; ++step) storm.stir();
        storm.calm_down_and_check();
    }
}

BOOST_AUTO_TEST_SUITE_END()
