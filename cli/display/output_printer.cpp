#include "cli/display/output_printer.hpp"

#include <span>
#include <utility>

#include <fmt/core.h>

#include "cli/display/terminal.hpp"
#include "cli/gateway/targets.hpp"
#include "libhtcgrid/base/program.hpp"
#include "libhtcgrid/client/long_output.hpp"
#include "libhtcgrid/model/indices.hpp"
#include "libhtcgrid/model/rerun_output.hpp"

namespace htcgrid::cli {

OutputPrinter::OutputPrinter(api::Gateway& gateway, const Target& target, Routing routing,
                             std::function<void()> before_write)
    : gateway_{gateway},
      job_{target.job},
      next_{target.index.value_or(0)},
      last_{target.index.value_or(highest_index)},
      routing_{routing},
      before_write_{std::move(before_write)} {}

bool OutputPrinter::print_ended() {
    print_pages(false);
    return !next_;
}

void OutputPrinter::print_all() {
    print_pages(true);
}

void OutputPrinter::print_running() {
    if (!next_) return;
    for (const TaskOutput& task : gateway_.output(job_, {*next_, *next_, true}).tasks) {
        // A task that waits to run again still shows the output of its last attempt.
        if (!followed_ || followed_->attempt != task.attempt) {
            const TaskStatus status = task_status(gateway_, job_, task.index);
            if (status.state != TaskState::running || status.attempts != task.attempt) return;
        }
        if (!followed_) followed_ = TaskOutput{.index = task.index, .attempt = task.attempt};
        print_followed(*followed_, task, false);
    }
}

void OutputPrinter::print_pages(bool unfinished) {
    while (next_) {
        const OutputPage page = gateway_.output(job_, {*next_, last_, unfinished});
        std::span<const TaskOutput> tasks{page.tasks};
        if (followed_ && page.next != followed_->index) {
            // The page leaves the task out if its last attempt printed nothing.
            const bool is_listed = !tasks.empty() && tasks.front().index == followed_->index;
            const TaskOutput silent{.index = followed_->index, .attempt = followed_->attempt};
            print_followed(*followed_, is_listed ? tasks.front() : silent, true);
            if (is_listed) tasks = tasks.subspan(1);
            followed_.reset();
        }
        for (const TaskOutput& task : tasks) {
            write(routing_.out, task.out);
            write(routing_.err, task.err);
            for (const Overflow& overflow : task.overflow) print_overflow(task, overflow);
        }
        next_ = page.next;
        if (page.blocked) return;
    }
}

void OutputPrinter::print_followed(TaskOutput& followed, const TaskOutput& task, bool has_ended) {
    const std::string name = describe({job_, task.index});
    if (std::exchange(followed.attempt, task.attempt) != task.attempt) print_note(name + " runs again");
    const auto print_rest = [&](Stream stream, int fd, std::string& given, const std::string& printed) {
        if (fd < 0) return;
        const RerunOutput rerun = compare_rerun(given, printed, has_ended);
        if (rerun == RerunOutput::undecided) return;
        if (rerun == RerunOutput::differs) {
            print_note(fmt::format("{} printed something else when it ran again, so its {} starts over", name,
                                   name_of(stream)));
            // Standard error is only a log, unless it is all that was asked for. On a terminal, the message
            // above separates the two attempts.
            const bool is_log = stream == Stream::err && routing_.out >= 0;
            if (!is_log && ::isatty(fd) == 0) is_mixed_ = true;
            given.clear();
        }
        write(fd, std::string_view{printed}.substr(given.size()));
        given = printed;
    };
    print_rest(Stream::out, routing_.out, followed.out, task.out);
    print_rest(Stream::err, routing_.err, followed.err, task.err);
    if (!has_ended) return;
    for (const Overflow& overflow : task.overflow) print_overflow(task, overflow);
}

void OutputPrinter::print_overflow(const TaskOutput& task, const Overflow& overflow) {
    const int fd = overflow.stream == Stream::out ? routing_.out : routing_.err;
    if (fd < 0) return;
    const auto loss =
        api::read_overflow(gateway_, job_, task, overflow, [&](std::string_view piece) { write(fd, piece); });
    if (!loss) return;
    is_whole_ = false;
    print_note(*loss);
}

void OutputPrinter::print_note(const std::string& message) {
    if (before_write_) before_write_();
    note("htcgrid: " + message);
}

void OutputPrinter::write(int fd, std::string_view bytes) {
    if (fd < 0 || bytes.empty()) return;
    if (before_write_) before_write_();
    write_all(fd, bytes, fd == STDOUT_FILENO ? "standard output" : "standard error");
    if (::isatty(fd) == 1) is_mid_line_ = !bytes.ends_with('\n');
}

int report_incomplete_output(const Target& target) {
    note(fmt::format("htcgrid: the output of {} is incomplete", describe(target)));
    return exit_bad_input;
}

}  // namespace htcgrid::cli
