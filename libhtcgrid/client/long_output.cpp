#include "libhtcgrid/client/long_output.hpp"

#include <algorithm>
#include <utility>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/host.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"

namespace htcgrid::api {
namespace {

/// Reads an overflow's file, which is either one of the task's output files or a file on its node.
class OverflowFile {
public:
    OverflowFile(Gateway& gateway, JobId job, const TaskOutput& task, const Overflow& overflow)
        : gateway_{gateway},
          job_{job},
          overflow_{overflow},
          file_{.index = task.index,
                .attempt = task.attempt,
                .output_number = overflow.stream == Stream::out ? 1 : 2} {}

    /// Returns "" if the file cannot be read, and `problem` then says why.
    std::string piece_at(std::int64_t offset) {
        try {
            return overflow_.path.starts_with('/') ? piece_on_node(offset) : stored_piece(offset);
        } catch (const Error& error) {
            if (error.kind() == ErrorKind::unavailable) throw;
            problem_ = error.what();
            return "";
        }
    }

    [[nodiscard]] const std::string& problem() const { return problem_; }

    /// The gateway does not expire the job until its files are marked as delivered.
    void mark_delivered() {
        try {
            gateway_.mark_delivered(job_, {.files = {file_}});
        } catch (const Error&) {  // NOLINT(*-empty-catch)
            // The caller has all the output. A failure only means that the job is kept longer.
        }
    }

private:
    std::string piece_on_node(std::int64_t offset) {
        // This machine may have another file by that name.
        if (!gateway_.transport().is_local() && overflow_.host != host_name()) refuse("this is another host");
        return read_piece(overflow_.path, offset, mebibyte);
    }

    std::string stored_piece(std::int64_t offset) {
        while (file_.name != overflow_.path) {
            const std::vector<OutputFile> files =
                gateway_.output_files({job_, file_.index}, file_, false).files;
            if (files.empty()) refuse("it is no longer in the store");
            const auto found = std::ranges::find(files, overflow_.path, &OutputFile::name);
            file_ = found == files.end() ? files.back() : *found;
        }
        return gateway_.output_piece(job_, file_, offset);
    }

    Gateway& gateway_;
    JobId job_;
    const Overflow& overflow_;
    // The file as the gateway lists it. Output numbers 1 and 2 stand for the streams' files on a node.
    OutputFile file_;
    std::string problem_ = "the file is shorter than it was";
};

}  // namespace

std::optional<std::string> read_overflow(Gateway& gateway, JobId job, const TaskOutput& task,
                                         const Overflow& overflow,
                                         const std::function<void(std::string_view)>& write) {
    const std::string subject =
        fmt::format("the {} of {}", name_of(overflow.stream), describe({job, task.index}));
    if (overflow.path.empty())
        return fmt::format("{} has been purged: {} are gone", subject, format_size(overflow.dropped));
    OverflowFile file{gateway, job, task, overflow};
    for (std::int64_t offset = 0; offset < overflow.size;) {
        const std::string piece = file.piece_at(offset).substr(0, overflow.size - offset);
        if (piece.empty()) {
            return fmt::format("{} goes on for {} in {} on {}, which cannot be read here ({})", subject,
                               format_size(overflow.size - offset), quote(overflow.path),
                               printable(overflow.host), file.problem());
        }
        write(piece);
        offset += std::ssize(piece);
    }
    file.mark_delivered();
    if (overflow.dropped == 0) return std::nullopt;
    return fmt::format("{} was cut: {} more were dropped. Use --stdout or --stderr for so much", subject,
                       format_size(overflow.dropped));
}

std::vector<std::string> append_overflows(Gateway& gateway, JobId job, TaskOutput& task) {
    std::vector<std::string> problems;
    for (Overflow& overflow : std::exchange(task.overflow, {})) {
        std::string& stream = overflow.stream == Stream::out ? task.out : task.err;
        const std::int64_t before = std::ssize(stream);
        auto problem =
            read_overflow(gateway, job, task, overflow, [&](std::string_view piece) { stream += piece; });
        if (!problem) continue;
        overflow.size -= std::ssize(stream) - before;
        task.overflow.push_back(std::move(overflow));
        problems.push_back(std::move(*problem));
    }
    return problems;
}

}  // namespace htcgrid::api
