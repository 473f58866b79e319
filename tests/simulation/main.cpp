// Plays the seeds FIRST to LAST on the PostgreSQL in $HTCGRID_DATABASE, and names the first that breaks a
// promise. A single seed is told step by step. SQL is run on the new tables, to see whether a flaw is caught.
// Usage: simulation FIRST LAST [SQL] [--late-signals] [--unnoticed-restore]
#include "libhtcgrid/db/migrate.hpp"
#include "libhtcgrid/model/fail.hpp"
#include "libhtcgrid/system/crypto.hpp"
#include "libhtcgrid/system/program.hpp"
#include "tests/simulation/backup.hpp"
#include "tests/simulation/story.hpp"

namespace htcgrid::simulation {
namespace {

/// These hide PostgreSQL's own, which come later on the search path. No commit needs to be durable here.
constexpr const char* simulated_clock = R"(
    set search_path = public, pg_catalog; set simulated.now = 0; set synchronous_commit = off;
    create function now() returns timestamptz language sql stable
        return timestamptz 'epoch' + current_setting('simulated.now')::bigint * interval '1 microsecond';
    create function clock_timestamp() returns timestamptz language sql stable return now())";

int run(std::span<char*> arguments) {
    if (arguments.size() < 3)
        refuse("usage: simulation FIRST LAST [SQL] [--late-signals] [--unnoticed-restore]");
    const int first = std::stoi(arguments[1]);
    const int last = std::stoi(arguments[2]);
    const std::string server = environment_variable("HTCGRID_DATABASE").value_or("");
    const std::string name = "simulation_" + random_token();
    db::Connection{server}.run_script(("create database " + name).c_str());
    log::write_to("simulation.log");

    std::unique_ptr<Story> story;
    store::Database database{server + " dbname=" + name, [&](const db::Hint& hint) {
                                 if (story) story->hear(hint);
                             }};
    database.connection().run_script(simulated_clock);
    db::migrate(database.connection());
    Flaws flaws;
    for (const std::string flaw : arguments.subspan(3)) {
        if (flaw == "--late-signals") {
            flaws.late_signals = true;
        } else if (flaw == "--unnoticed-restore") {
            flaws.unnoticed_restore = true;
        } else {
            database.connection().run_script(flaw.c_str());
        }
    }
    std::size_t runs = 0;
    int faults = 0;
    for (int seed = first; seed <= last; ++seed) {
        try {
            story = std::make_unique<Story>(seed, database, first == last, flaws);
            story->play();
        } catch (const std::exception& error) {
            fmt::print("seed {0}: {1}. To follow it: simulation {0} {0}\n", seed, error.what());
            return exit_task_failed;
        }
        runs += story->runs();
        faults += story->faults();
        story.reset();
        empty_tables(database.connection());
        database.connection().run_script("update installation set origin = '', waits_until = null");
        if (seed % 25 == 0)
            database.connection().run_script(
                "vacuum job, task_span, claim, launcher, partition, usage, site, queue, event, attempt");
    }
    fmt::print("{} seeds kept the promises, with {} runs of tasks and {} faults\n", last - first + 1, runs,
               faults);
    return exit_success;
}

}  // namespace
}  // namespace htcgrid::simulation

int main(int argc, char** argv) {
    return htcgrid::run_program("simulation", [&] { return htcgrid::simulation::run({argv, argv + argc}); });
}
