// htcgrid-seg: prints the stream of events, or keeps it in daily files.
#include "libhtcgrid/base/home.hpp"
#include "libhtcgrid/base/host.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/config/arguments.hpp"
#include "libhtcgrid/config/log.hpp"
#include "libhtcgrid/db/hint_waiter.hpp"
#include "seg/daily_log.hpp"
#include "seg/lines.hpp"

namespace htcgrid::seg {
namespace {

using namespace std::chrono_literals;

constexpr const char* program_name = "htcgrid-seg";

struct Options {
    std::optional<Timestamp> since;
    std::optional<fs::path> directory;
    bool json = false;
    bool tasks = false;
    bool once = false;
};

Timestamp parse_time(const std::string& text) {
    if (const auto seconds = to_integer<std::uint32_t>(trim(text)))
        return Timestamp{std::chrono::seconds{*seconds}};
    try {
        return time_now() - parse_duration(text);
    } catch (const Error&) {
        refuse("{} is neither seconds since 1970 nor a time ago, such as 2h", quote(text));
    }
}

std::string find_database() {
    if (std::string named = environment_variable("HTCGRID_DATABASE").value_or(""); !named.empty())
        return named;
    const Home home = Home::from_environment();
    home.require_up();
    return read_file(home.conninfo(), mebibyte);
}

class EventWriter {
public:
    explicit EventWriter(const Options& options) : options_{options} {
        if (options.directory) log_.emplace(*options.directory);
        cursor_ = log_ && log_->cursor() ? log_->cursor().value_or(cursor_)
                                         : store::cursor_at(connection_, options.since);
        if (log_ && log_->cursor() && options.since)
            log::info("going on where the last run stopped, and not from --since");
        if (log_) log_->append("", cursor_);
    }

    void catch_up() {
        Format format = options_.tasks ? Format::globus_tasks : Format::globus_jobs;
        if (options_.json) format = Format::json;
        do {
            const std::vector<api::StreamEvent> events = store::next_events(connection_, cursor_);
            std::string page;
            format_events(events, format, [&](std::string_view lines) {
                log_ ? static_cast<void>(page += lines) : write_all(STDOUT_FILENO, lines, "standard output");
            });
            if (log_ && !events.empty()) log_->append(page, cursor_);
        } while (cursor_.is_within_window());
    }

    [[noreturn]] void follow() {
        db::HintBus hints{conninfo_};
        db::HintWaiter waiter{hints,
                              [](const db::Hint& hint) { return hint.all_jobs || !hint.jobs.empty(); }};
        log::RateLimitedWarning log_problem;
        for (;;) {
            try {
                catch_up();
            } catch (const Error& error) {
                if (error.kind() != ErrorKind::unavailable) throw;
                log_problem(error.what());
            }
            waiter.wait({}, 5s);
        }
    }

private:
    const Options& options_;
    std::string conninfo_ = find_database();
    db::Connection connection_{conninfo_};
    std::optional<DailyLog> log_;
    store::EventCursor cursor_;
};

int run(int argc, char** argv) {
    using Text = const std::string&;
    Options options;
    CLI::App app{
        "Prints each change of a job's state, as Globus's scheduler event generator does:\n"
        "  001;TIME;JOB;STATE;EXIT     1 pending, 2 active, 4 failed (with a GRAM error code), 8 done\n"
        "It reads the database in $HTCGRID_DATABASE, or else that of the running personal gateway.",
        program_name};
    app.formatter(std::make_shared<HelpFormatter>());
    add_parsed_option(app, "-t,--since", "TIME",
                      "Start at this time: seconds since 1970, or a time ago such as 2h (default: now)",
                      [&](Text text) { options.since = parse_time(text); });
    auto* const tasks = app.add_flag("--tasks", options.tasks,
                                     "Print a line for each change of a task, which is named as JOB.INDEX");
    app.add_flag("--json", options.json,
                 "Print a JSON object for each change of a job, or of a range of tasks")
        ->excludes(tasks);
    add_parsed_option(app, "-d,--log-directory", "DIR",
                      "Write one file a day into this directory, and continue where the last run stopped",
                      [&](Text text) { options.directory = text; });
    app.add_flag("--once", options.once,
                 "Exit after printing the events so far, instead of waiting for more");
    app.footer("Example:\n  htcgrid-seg --since 1h --once");
    if (!parse_arguments(app, argc, argv)) return exit_success;
    EventWriter writer{options};
    if (!options.once) writer.follow();
    writer.catch_up();
    writer.catch_up();  // The first call may only have finished a window that was open already.
    return exit_success;
}

}  // namespace
}  // namespace htcgrid::seg

int main(int argc, char** argv) {
    using namespace htcgrid::seg;
    return htcgrid::run_program(program_name, [&] { return run(argc, argv); });
}
