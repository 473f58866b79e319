#include "workflow/farm/farm.hpp"

#include <algorithm>

#include "cli/commands/submit_commands.hpp"
#include "cli/display/progress.hpp"
#include "cli/display/terminal.hpp"
#include "cli/display/wait_notice.hpp"
#include "cli/gateway/htcgridd.hpp"
#include "cli/submission/batch_job_launchers.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/program.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/client/gateway.hpp"
#include "libhtcgrid/json/json.hpp"
#include "libhtcgrid/model/shell_script.hpp"
#include "workflow/reports.hpp"

namespace htcgrid::cli {
namespace {

constexpr int default_records = 32;
constexpr int default_retries = 2;
constexpr int default_max_failures = 100;

void warn_of_unannounced_header(const FarmCommand& command) {
    const std::string extension = lower_case(fs::path{command.input}.extension().native());
    if (command.header || (extension != ".csv" && extension != ".tsv") || !fs::is_regular_file(command.input))
        return;
    if (!workflow::seems_to_have_header(read_piece(command.input, 0, limits::header_bytes))) return;
    note(
        fmt::format("htcgrid: warning: {} seems to begin with a header, which only the first shard gets. Add "
                    "--header 1, or "
                    "--header 0 if it has none",
                    quote(command.input)));
}

workflow::FarmOptions farm_options(const FarmCommand& command, const Submission& submission) {
    JobDescription job = submission.job;
    const fs::path output =
        fs::is_symlink(command.output) ? fs::weakly_canonical(command.output) : fs::path{command.output};
    for (const std::string& file : {output.native(), output.native() + ".failed", output.native() + ".next",
                                    command.status_file.value_or("")}) {
        if (std::error_code ignored;
            fs::equivalent(command.input == "-" ? "/dev/stdin" : command.input, file, ignored))
            refuse("{} would overwrite the input", quote(file), Remedy{"name another output"});
    }
    if (command.status_file && fs::weakly_canonical(fs::absolute(*command.status_file)) ==
                                   fs::weakly_canonical(fs::absolute(output)))
        refuse("--status would overwrite the output", Remedy{"name another file"});
    std::vector<std::string> words = job.command;
    for (const SimpleCommand& simple : simple_commands(job.shell)) {
        std::ranges::copy(simple.words, std::back_inserter(words));
        words.push_back(simple.input_file);
    }
    const bool is_farms_output =
        fs::exists(output.native() + ".farm") || fs::exists(output.native() + ".farm-done");
    for (const std::string& word : words) {
        if (std::error_code ignored; fs::equivalent(output, word, ignored) && !is_farms_output)
            refuse("the command names {}, which the output would overwrite", quote(word),
                   Remedy{"name another, or remove the file"});
        if (std::error_code ignored; fs::equivalent(command.input, word, ignored))
            note(fmt::format(
                "htcgrid: warning: each shard's program is given all of {}; write {{}} for the shard",
                quote(word)));
    }
    warn_of_unannounced_header(command);
    if (command.output.ends_with(".gz"))
        note("htcgrid: the output is not compressed, unless the program compresses what it prints");
    constexpr auto any = std::numeric_limits<std::int64_t>::max();
    const std::int64_t fallback = command.size ? any : default_records;
    const std::int64_t records = command.records ? *command.records : fallback;
    const int max_failures = std::exchange(job.max_failures, std::nullopt).value_or(default_max_failures);
    job.retries = command.retries.value_or(default_retries);
    workflow::FarmOptions options{.input = command.input,
                                  .output = output,
                                  .output_header_lines = command.output_header,
                                  .max_failures = max_failures,
                                  .restarts = command.restarts,
                                  .key = command.key};
    options.cutting = {.format = command.format,
                       .records = records,
                       .bytes = command.size.value_or(any),
                       .header_lines = command.header.value_or(0),
                       .may_read_in_place = submission.runs_here};
    if (submission.runs_here) options.sources = find_sources(job);
    // An edit to a file that is sent changes the results as much as one to the script.
    for (std::size_t sent = 0; sent < job.inputs.size(); ++sent)
        options.sources.push_back(SourceFinder{}.file(job.inputs[sent].name, submission.input_sources[sent]));
    options.job = std::move(job);
    return options;
}

class FarmDisplay {
public:
    FarmDisplay(const FarmCommand& command, api::Gateway& gateway) : command_{command}, gateway_{gateway} {}

    void show(const api::FarmStatus& status) {
        const TaskCounts& counts = status.counts;
        const auto now = Clock::now();
        if (counts.running > 0 || counts.ended() != first_ended_.value_or(counts.ended()))
            wait_notice_.dismiss();
        if (!first_ended_) first_ended_ = counts.ended();
        if (!status.jobs.empty()) {
            if (const auto why = wait_notice_.take(gateway_, status.jobs.back())) print_note(*why);
        }
        bar_.show(counts);
        if (now > next_write_) write(status);
    }

    void write(const api::FarmStatus& status) {
        next_write_ = Clock::now() + std::chrono::seconds{1};
        if (command_.status_file)
            replace_file(fs::absolute(*command_.status_file), api::to_json(status) + "\n", 0666);
    }

    void write_stderr(std::string_view bytes) {
        bar_.hide();
        static_cast<void>(try_write(STDERR_FILENO, bytes));
    }

    void print_note(const std::string& line) { write_stderr(line + "\n"); }

private:
    const FarmCommand& command_;
    api::Gateway& gateway_;
    ProgressBar bar_;
    WaitNotice wait_notice_{bar_.is_enabled()};
    Clock::time_point next_write_;
    std::optional<std::int64_t> first_ended_;
};

void print_summary(const api::FarmStatus& status, const FarmCommand& command, const fs::path& failed_path,
                   FarmDisplay& display) {
    for (const auto& [shard, first, last, cause, task] : status.failures) {
        // Only in a farm's first job is a shard's number the index of its task.
        const std::string in_job =
            task && task->index != shard ? fmt::format(", task {}", to_string(*task)) : "";
        display.print_note(
            fmt::format("Shard {} (records {} to {}{}) {}", shard, first, last, in_job, cause));
    }
    const std::string output = quote(command.output);
    if (status.state == TaskState::cancelled) {
        display.print_note(
            fmt::format("Stopped after {}. The same command resumes.", count_of(status.records, "record")));
    } else if (status.state == TaskState::failed) {
        const bool is_whole = status.counted && status.counts.cancelled == 0;
        display.print_note(
            fmt::format("{} failed{}, so {} lacks results. Their records are in {}. The same command runs "
                        "only what is missing.",
                        count_of(status.counts.failed, "shard"), is_whole ? "" : ", which is --max-failures",
                        output, quote(failed_path.native())));
        if (const std::optional<Target> task = status.failures.back().task; task && is_whole)
            display.print_note(
                fmt::format("You can also run the missing shards with: htcgrid retry {0} && htcgrid wait {0}",
                            number(task->job)));
    } else if (status.output_bytes == 0 && status.records > 0) {
        display.print_note(
            fmt::format("No shard has printed anything, so {} is empty. If the program writes its result to "
                        "a file, give it {{out}} as that file's name.",
                        output));
    } else {
        display.print_note(fmt::format("{} has the results of {}, from {}.", output,
                                       count_of(status.records, "record"),
                                       count_of(status.counts.done, "shard")));
    }
}

}  // namespace

int farm(const FarmCommand& command, const SubmitOptions& options) {
    if (options.job.command.empty() && options.job.shell.empty())
        refuse("name a program to run, as in: htcgrid farm -i in.faa -o out.tsv -- blastp -db ref");
    api::Gateway gateway = api::Gateway::from_environment();
    BatchJobLaunchers launchers{gateway, options.job.site, true};
    SubmitOptions shard_options = options;
    shard_options.inputs_option = "--send";
    Submission submission = submission_from_options(shard_options, gateway);
    if (!submission.job.inputs.empty()) complete_submission(gateway, submission, options);
    raise_descriptor_limit();
    FarmDisplay display{command, gateway};
    std::optional<SignalWaiter> signals;
    bool is_interrupted = false;
    workflow::FarmOptions settings = farm_options(command, submission);
    launchers.take_work(settings.job, submission.runs_here,
                        fs::weakly_canonical(fs::absolute(settings.output)));
    const workflow::FarmObserver observer{
        .on_progress = [&](const api::FarmStatus& status) { display.show(status); },
        .on_stderr = [&](std::string_view bytes) { display.write_stderr(bytes); },
        .on_note = [&](const std::string& line) { display.print_note("htcgrid: " + line); },
        .is_interrupted = [&] { return is_interrupted = is_interrupted || (signals && signals->wait({})); }};
    std::optional<workflow::Farm> farm{std::in_place, gateway, settings, observer};
    display.write(farm->status(TaskState::running));
    if (const Home* const home = gateway.transport().home()) ensure_up(*home);
    signals.emplace(std::initializer_list<int>{SIGINT, SIGTERM});
    api::FarmStatus status;
    try {
        status = farm->run();
        settings.restarts = false;
        if (status.state == TaskState::waiting) status = farm.emplace(gateway, settings, observer).run();
    } catch (const Error& error) {
        if (farm) display.write(farm->status(TaskState::failed));
        if (error.kind() != ErrorKind::unavailable && error.kind() != ErrorKind::not_found) throw;
        throw with_remedy(error, Remedy{"the same command resumes"});
    }
    display.write(status);
    print_summary(status, command, farm->failed_path(), display);
    if (options.json) print_line(api::to_json(status));
    return status.state == TaskState::done ? exit_success : exit_task_failed;
}

}  // namespace htcgrid::cli
