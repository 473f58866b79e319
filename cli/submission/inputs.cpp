#include <algorithm>
#include <set>

#include "cli/submission/submission.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/model/placeholders.hpp"
#include "libhtcgrid/model/task_list.hpp"
#include "libhtcgrid/model/validate.hpp"

namespace htcgrid::cli {
namespace {

/// A relative path keeps its directories, so that the task's arguments can stay as they are.
fs::path name_in_scratch_directory(const std::string& path) {
    fs::path name = fs::path{path}.lexically_normal();
    if (!name.has_filename()) name = name.parent_path();
    return stays_inside(name.native()) ? name : name.filename();
}

class InputGatherer {
public:
    explicit InputGatherer(Submission& submission) : submission_{submission} {}

    void add(const std::string& path, std::optional<TaskIndex> task) {
        const fs::path source = fs::path{submission_.job.directory} / path;
        if (path.empty() || ::access(source.c_str(), R_OK) != 0) {
            refuse("cannot read {}: {}", quote(path), error_text(path.empty() ? ENOENT : errno));
        }
        const fs::path name = name_in_scratch_directory(path);
        if (!fs::is_directory(source)) return add_file(source, name, task);
        for (const auto& entry : fs::recursive_directory_iterator{source}) {
            if (entry.is_regular_file())
                add_file(entry, name / entry.path().lexically_relative(source), task);
        }
    }

private:
    void add_file(const fs::path& source, const fs::path& name, std::optional<TaskIndex> task) {
        if (!seen_.emplace(task, source.lexically_normal(), name.lexically_normal()).second) return;
        if (std::ssize(seen_) > limits::inputs_per_job) {
            fail(ErrorKind::too_large, "the limit is {} files a job", with_commas(limits::inputs_per_job),
                 Remedy{"pack them with tar"});
        }
        submission_.input_sources.push_back(source);
        submission_.job.inputs.push_back({.name = name.lexically_normal(),
                                          .digest = std::string(64, '0'),
                                          .executable = ::access(source.c_str(), X_OK) == 0,
                                          .task = task});
    }

    Submission& submission_;
    std::set<std::tuple<std::optional<TaskIndex>, fs::path, fs::path>> seen_;
};

}  // namespace

void add_inputs(Submission& submission, const std::vector<std::string>& paths) {
    const JobDescription& job = submission.job;
    InputGatherer gatherer{submission};
    for (const std::string& path : paths) {
        if (placeholders_of(job).occur_in(path)) {
            for_each_path(job, path,
                          [&](TaskIndex index, const std::string& own) { gatherer.add(own, index); });
        } else {
            gatherer.add(path, std::nullopt);
        }
    }
}

}  // namespace htcgrid::cli
