#include "cli/display/output_printer.hpp"

#include <fcntl.h>

#include <algorithm>
#include <span>
#include <utility>

#include <fmt/core.h>

#include "cli/display/terminal.hpp"
#include "cli/gateway/targets.hpp"
#include "libhtcgrid/base/limits.hpp"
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
    for (const TaskOutput& task :
         gateway_.output(job_, {*next_, *next_, true}, api::LongStreams::none).tasks) {
        // A task that waits to run again still shows the output of its last attempt.
        if (!followed_ || followed_->attempt != task.attempt) {
            const TaskStatus status = task_status(gateway_, job_, task.index);
            if (status.state != TaskState::running || status.attempts != task.attempt) return;
        }
        if (!followed_) followed_ = FollowedTask{.index = task.index, .attempt = task.attempt};
        print_followed(*followed_, task, false);
    }
}

void OutputPrinter::print_pages(bool unfinished) {
    while (next_) {
        const OutputPage page = gateway_.output(job_, {*next_, last_, unfinished}, api::LongStreams::none);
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
            for (const Stream stream : {Stream::out, Stream::err}) print_stream(task, stream, 0, nullptr);
            finish_task(task);
        }
        api::mark_streams_delivered(gateway_, job_, std::exchange(delivered_, {}));
        next_ = page.next;
        if (page.blocked) return;
    }
}

void OutputPrinter::print_followed(FollowedTask& followed, const TaskOutput& task, bool has_ended) {
    const std::string name = describe({job_, task.index});
    if (std::exchange(followed.attempt, task.attempt) != task.attempt) print_note(name + " runs again");
    for (const Stream stream : {Stream::out, Stream::err}) {
        const int fd = descriptor_for(stream);
        if (fd < 0) continue;
        FollowedStream& given = stream == Stream::out ? followed.out : followed.err;
        const RerunOutput rerun = given.go_on_with(task.attempt, {gateway_, job_, task, stream}, has_ended);
        if (rerun == RerunOutput::undecided) continue;
        if (rerun == RerunOutput::differs) {
            print_note(fmt::format(
                "{} printed something else when it ran again, so its {} is shown again from the beginning",
                name, name_of(stream)));
            // Standard error is only a log, unless it is all that was asked for. On a terminal, the message
            // above separates the two attempts.
            const bool is_log = stream == Stream::err && routing_.out >= 0;
            if (!is_log && ::isatty(fd) == 0) is_mixed_ = true;
        }
        print_stream(task, stream, given.size(), has_ended ? nullptr : &given);
    }
    if (has_ended) finish_task(task);
}

void OutputPrinter::print_stream(const TaskOutput& task, Stream stream, std::int64_t first,
                                 FollowedStream* followed) {
    const int fd = descriptor_for(stream);
    if (fd < 0) return;
    const api::StoredStream stored{gateway_, job_, task, stream};
    try {
        stored.read(first, stored.size(), [&](std::string_view piece) {
            write(fd, piece);
            if (followed != nullptr) followed->add(piece);
        });
    } catch (const Error& error) {
        if (error.kind() != ErrorKind::not_found) throw;
        if (followed != nullptr) return;  // It is read again when its task has ended.
        is_whole_ = false;
        print_note(fmt::format("the {} of {} is incomplete: {}", name_of(stream),
                               describe({job_, task.index}), error.what()));
    }
}

/// Prints what is not at the gateway, or says that it is missing.
void OutputPrinter::finish_task(const TaskOutput& task) {
    for (const Overflow& overflow : task.overflow) {
        const int fd = descriptor_for(overflow.stream);
        if (fd < 0) continue;
        if (overflow.is_stored()) {
            // A stream that goes on in a file of release 0.1.0 is delivered only once that has been read.
            if (is_whole_ && std::ranges::count(task.overflow, overflow.stream, &Overflow::stream) == 1)
                delivered_.push_back({task.index, task.attempt, api::output_number_of(overflow.stream)});
        } else if (const auto loss = api::read_overflow(gateway_, job_, task, overflow,
                                                        [&](std::string_view piece) { write(fd, piece); })) {
            is_whole_ = false;
            print_note(*loss);
        }
    }
}

void OutputPrinter::print_note(const std::string& message) {
    if (before_write_) before_write_();
    note("htcgrid: " + message);
}

void OutputPrinter::write(int fd, std::string_view bytes) {
    if (fd < 0 || bytes.empty()) return;
    if (before_write_) before_write_();
    write_all(fd, bytes, fd == STDOUT_FILENO ? "standard output" : "standard error");
    // If this is a file, the disk can store much output while more arrives. For anything else the call fails.
    constexpr std::int64_t writeback_bytes = 4 * mebibyte;
    unflushed_bytes_ += std::ssize(bytes);
    if (unflushed_bytes_ > writeback_bytes) {
        unflushed_bytes_ = 0;
        ::sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE);
    }
    if (::isatty(fd) == 1) is_mid_line_ = !bytes.ends_with('\n');
}

int report_incomplete_output(const Target& target) {
    note(fmt::format("htcgrid: the output of {} is incomplete", describe(target)));
    return exit_bad_input;
}

}  // namespace htcgrid::cli
