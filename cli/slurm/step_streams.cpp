#include "cli/slurm/step_streams.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "workflow/batch/slurm_names.hpp"

namespace htcgrid::slurm {
namespace {

constexpr std::size_t piece_size = 64 * kibibyte;

/// Returns the end to read and the end to write. Ours, which is at the position `own`, never blocks.
std::array<Fd, 2> make_pipe(int own) {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) refuse("no pipe could be made: {}", error_text());
    ::fcntl(ends.at(own), F_SETFL, O_NONBLOCK);
    return {Fd{ends[0]}, Fd{ends[1]}};
}

Fd copy_of(int descriptor) {
    return Fd{::fcntl(descriptor, F_DUPFD_CLOEXEC, 3)};
}

}  // namespace

StepStreams::StepStreams(const StepPlan& plan, int step) : plan_{plan}, step_{step} {}

std::array<Fd, 3> StepStreams::open_for(int rank) {
    return {open_input(rank), open_output(plan_.output, STDOUT_FILENO, rank),
            open_output(plan_.error, STDERR_FILENO, rank)};
}

std::string StepStreams::path_for(const std::string& pattern, int rank) const {
    std::map<char, std::string> values = job_placeholders(plan_.environment);
    values.insert({{'J', fmt::format("{}.{}", values['j'], step_)},
                   {'s', std::to_string(step_)},
                   {'t', std::to_string(rank)},
                   {'n', "0"},
                   {'N', std::string{split(host_name(), '.').front()}}});
    return workflow::fill_slurm_pattern(pattern, values);
}

Fd StepStreams::open_input(int rank) {
    if (const auto reader = to_integer<int>(plan_.input))
        return *reader == rank ? copy_of(STDIN_FILENO) : open_file("/dev/null", O_RDONLY);
    if (plan_.input != "all") return open_file(path_for(plan_.input, rank), O_RDONLY);
    struct stat status{};
    if (plan_.ranks() == 1 || ::fstat(STDIN_FILENO, &status) != 0 || S_ISCHR(status.st_mode))
        return copy_of(STDIN_FILENO);
    if (S_ISREG(status.st_mode)) {
        Fd file = open_file("/proc/self/fd/0", O_RDONLY);
        ::lseek(file.get(), ::lseek(STDIN_FILENO, 0, SEEK_CUR), SEEK_SET);
        return file;
    }
    auto [theirs, ours] = make_pipe(1);
    inputs_.push_back({std::move(ours)});
    return std::move(theirs);
}

Fd StepStreams::open_output(const std::string& pattern, int own, int rank) {
    int destination = own;
    if (!pattern.empty()) {
        const std::string path = path_for(pattern, rank);
        Fd& file = files_[path];
        if (!file)
            file = open_file(path, O_WRONLY | O_CREAT | O_APPEND | (plan_.appends ? 0 : O_TRUNC), 0666);
        destination = file.get();
    }
    const bool has_own_file = !pattern.empty() && path_for(pattern, rank) != path_for(pattern, rank + 1);
    if (!plan_.labels_lines && (plan_.ranks() == 1 || has_own_file)) return copy_of(destination);
    auto [ours, theirs] = make_pipe(0);
    const std::string label = fmt::format("{:>{}}: ", rank, std::to_string(plan_.ranks() - 1).size());
    outputs_.push_back({std::move(ours), destination, plan_.labels_lines ? label : ""});
    return std::move(theirs);
}

bool StepStreams::wants_input() const {
    const auto has_all = [&](const InputPipe& input) { return input.pipe && input.written == input_.size(); };
    return !has_input_ended_ && std::ranges::any_of(inputs_, has_all);
}

void StepStreams::watch(std::vector<pollfd>& watched) const {
    for (const OutputPipe& output : outputs_) watched.push_back({output.pipe.get(), POLLIN, 0});
    for (const InputPipe& input : inputs_) {
        if (input.written < input_.size()) watched.push_back({input.pipe.get(), POLLOUT, 0});
    }
    if (wants_input()) watched.push_back({STDIN_FILENO, POLLIN, 0});
}

void StepStreams::copy() {
    copy_input();
    for (OutputPipe& output : outputs_) copy_output(output);
}

void StepStreams::copy_input() {
    if (pollfd own{STDIN_FILENO, POLLIN, 0}; wants_input() && ::poll(&own, 1, 0) > 0) {
        std::string piece(piece_size, '\0');
        const ssize_t size = ::read(STDIN_FILENO, piece.data(), piece.size());
        has_input_ended_ = size <= 0;
        input_.append(piece, 0, std::max<ssize_t>(size, 0));
    }
    for (InputPipe& input : inputs_) {
        const std::string_view rest = std::string_view{input_}.substr(input.written);
        const ssize_t size =
            input.pipe && !rest.empty() ? ::write(input.pipe.get(), rest.data(), rest.size()) : 0;
        input.written += std::max<ssize_t>(size, 0);
        if ((size < 0 && errno != EAGAIN) || (has_input_ended_ && input.written == input_.size()))
            input.pipe = {};
    }
}

bool StepStreams::copy_output(OutputPipe& output) const {
    if (!output.pipe) return false;
    std::array<char, piece_size> piece;  // NOLINT(*-member-init): clearing it would take longer than the read
    const ssize_t size = ::read(output.pipe.get(), piece.data(), piece.size());
    if (size < 0) return false;
    std::string& text = output.unfinished_line.append(piece.data(), size);
    const bool holds_back =
        size > 0 && text.size() < piece_size && (!plan_.is_unbuffered || plan_.labels_lines);
    const std::size_t last_newline = text.rfind('\n');
    const std::size_t end =
        holds_back || (size > 0 && last_newline != std::string::npos && !plan_.is_unbuffered)
            ? last_newline + 1
            : text.size();
    write_lines(output, std::string_view{text}.substr(0, end));
    text.erase(0, end);
    if (size == 0) output.pipe = {};
    return size > 0;
}

void StepStreams::write_lines(const OutputPipe& output, std::string_view lines) {
    if (lines.empty()) return;
    std::string labelled;
    if (!output.label.empty()) {
        for (const std::string_view line :
             split(lines.substr(0, lines.size() - (lines.ends_with('\n') ? 1 : 0)), '\n'))
            labelled += fmt::format("{}{}\n", output.label, line);
    }
    write_all(output.destination, output.label.empty() ? lines : labelled, "the step's output");
}

void StepStreams::finish() {
    // A process that a rank has left behind may never stop writing, so no more is read than a pipe can hold.
    constexpr int pieces_in_pipe = 17;
    for (OutputPipe& output : outputs_) {
        for (int piece = 0; piece < pieces_in_pipe && copy_output(output); ++piece) {
        }
        write_lines(output, output.unfinished_line);
    }
}

}  // namespace htcgrid::slurm
