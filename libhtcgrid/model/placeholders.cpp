#include "libhtcgrid/model/placeholders.hpp"

#include "libhtcgrid/base/text.hpp"

namespace htcgrid {

bool has_placeholder(std::string_view text) {
    return text.find(placeholder) != std::string_view::npos;
}

std::string fill_in_result(std::string_view text, std::string_view value) {
    std::string filled;
    for (std::size_t at = 0; (at = text.find(result_placeholder)) != std::string_view::npos;) {
        filled += text.substr(0, at);
        filled += filled.ends_with('$') ? result_placeholder : value;
        text.remove_prefix(at + result_placeholder.size());
    }
    return filled.append(text);
}

bool has_many_tasks(const JobDescription& job) {
    const bool is_list = !job.lines.empty() || !job.commands.empty() || !job.tasks.empty();
    return !job.literal_braces && (!job.array.empty() || is_list);
}

std::string path_for_task(const JobDescription& job, std::string_view path, TaskIndex index) {
    if (!has_many_tasks(job)) return std::string{path};
    return replace_all(path, placeholder,
                       job.lines.empty() ? std::to_string(index) : job.lines.at(index - 1));
}

}  // namespace htcgrid
