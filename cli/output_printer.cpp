#include "cli/output_printer.hpp"

#include <utility>

#include <fmt/core.h>

#include "cli/terminal.hpp"
#include "libhtcgrid/api/long_output.hpp"
#include "libhtcgrid/model/indices.hpp"
#include "libhtcgrid/model/text.hpp"
#include "libhtcgrid/system/program.hpp"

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
    for (const TaskOutput& task : gateway_.output(job_, {*next_, *next_, true}).tasks) print_task(task);
}

void OutputPrinter::print_pages(bool unfinished) {
    while (next_) {
        const OutputPage page = gateway_.output(job_, {*next_, last_, unfinished});
        for (const TaskOutput& task : page.tasks) print_task(task);
        next_ = page.next;
        if (page.blocked) return;
    }
}

void OutputPrinter::print_task(const TaskOutput& task) {
    if (task.index != index_ || task.attempt != attempt_) {
        if (task.index == index_) note(fmt::format("htcgrid: {} runs again", describe({job_, task.index})));
        index_ = task.index;
        attempt_ = task.attempt;
        out_bytes_ = err_bytes_ = 0;
        has_printed_overflow_ = false;
    }
    const auto print_rest = [&](int fd, std::string_view bytes, std::size_t& printed) {
        if (bytes.size() > printed) write(fd, bytes.substr(std::exchange(printed, bytes.size())));
    };
    print_rest(routing_.out, task.out, out_bytes_);
    print_rest(routing_.err, task.err, err_bytes_);
    if (task.overflow.empty() || std::exchange(has_printed_overflow_, true)) return;
    for (const Overflow& overflow : task.overflow) print_overflow(task, overflow);
}

void OutputPrinter::print_overflow(const TaskOutput& task, const Overflow& overflow) {
    const int fd = overflow.stream == Stream::out ? routing_.out : routing_.err;
    if (fd < 0) return;
    const auto loss =
        api::read_overflow(gateway_, job_, task, overflow, [&](std::string_view piece) { write(fd, piece); });
    if (!loss) return;
    is_whole_ = false;
    if (before_write_) before_write_();
    note("htcgrid: " + *loss);
}

void OutputPrinter::write(int fd, std::string_view bytes) {
    if (fd < 0) return;
    if (before_write_) before_write_();
    write_all(fd, bytes, fd == STDOUT_FILENO ? "standard output" : "standard error");
    if (::isatty(fd) == 1) is_mid_line_ = !bytes.ends_with('\n');
}

int report_incomplete_output(const Target& target) {
    note(fmt::format("htcgrid: the output of {} is incomplete", describe(target)));
    return exit_bad_input;
}

}  // namespace htcgrid::cli
