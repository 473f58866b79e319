#include "libhtcgrid/model/scheduler_options.hpp"

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/model/gang.hpp"

namespace htcgrid {

std::string SchedulerOptions::text() const {
    if (qos.empty() && constraint.empty() && reservation.empty()) return "";
    return fmt::format("{}\n{}\n{}", qos, constraint, reservation);
}

SchedulerOptions SchedulerOptions::from_text(std::string_view text) {
    std::vector<std::string_view> lines = split(text, '\n');
    lines.resize(3);
    return {std::string{lines[0]}, std::string{lines[1]}, std::string{lines[2]}};
}

void check_scheduler_options(const SchedulerOptions& options) {
    check_reservation(options.reservation);
    for (const auto& [name, value] : {std::pair{"QOS", options.qos}, {"constraint", options.constraint}}) {
        if (value.starts_with('-') || printable(value) != value || std::ssize(value) > limits::label_bytes)
            refuse("a {} is one line of at most {} bytes that does not begin with -, and {} is not", name,
                   limits::label_bytes, quote(value));
    }
    // Some schedulers take a constraint as a part of the request for nodes, where these would enlarge that.
    const std::string words = replace_all(options.constraint, " + ", " ");
    for (const std::string_view part : {"+", "ncpus=", "ppn=", "nodes=", "select=", "walltime=", "_rt="}) {
        if (words.find(part) != std::string::npos)
            refuse("a constraint says what the nodes must have, and cannot hold {}", quote(part),
                   Remedy{"use --nodes, --cpus or --time"});
    }
}

}  // namespace htcgrid
