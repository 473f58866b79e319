// Runs the seeds FIRST to LAST on the PostgreSQL in $HTCGRID_DATABASE, and names the first that breaks a
// promise. A single seed is traced step by step. SQL is run on the new tables, to plant a bug for the checks.
// Usage: simulation FIRST LAST [SQL] [--late-signals] [--unnoticed-restore]
#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/program.hpp"
#include "libhtcgrid/db/migrate.hpp"
#include "tests/simulation/backup.hpp"
#include "tests/simulation/scenario.hpp"

namespace htcgrid::simulation {
namespace {

/// These functions hide PostgreSQL's own, which come later on the search path. No commit needs to be durable
/// here.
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

    std::unique_ptr<Scenario> scenario;
    store::Database database{server + " dbname=" + name, [&](const db::Hint& hint) {
                                 if (scenario) scenario->on_hint(hint);
                             }};
    database.connection().run_script(simulated_clock);
    db::migrate(database.connection());
    UnsupportedFaults unsupported;
    for (const std::string argument : arguments.subspan(3)) {
        if (argument == "--late-signals") {
            unsupported.late_signals = true;
        } else if (argument == "--unnoticed-restore") {
            unsupported.unnoticed_restore = true;
        } else {
            database.connection().run_script(argument.c_str());
        }
    }
    std::size_t runs = 0;
    int faults = 0;
    for (int seed = first; seed <= last; ++seed) {
        try {
            scenario = std::make_unique<Scenario>(seed, database, first == last, unsupported);
            scenario->run();
        } catch (const std::exception& error) {
            fmt::print("seed {0}: {1}. To follow it: simulation {0} {0}\n", seed, error.what());
            return exit_task_failed;
        }
        runs += scenario->runs();
        faults += scenario->faults();
        scenario.reset();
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
