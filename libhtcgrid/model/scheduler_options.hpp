// What a job or a site asks of a batch scheduler, beside nodes and time.
#pragma once

#include <string>
#include <string_view>

namespace htcgrid {

struct SchedulerOptions {
    std::string qos{};
    std::string constraint{};
    std::string reservation{};

    /// Queues and partitions hold the options in this form. It is empty if no option is set.
    [[nodiscard]] std::string text() const;
    [[nodiscard]] static SchedulerOptions from_text(std::string_view text);
};

/// Throws unless each option is one line that no command would take for an option of its own.
void check_scheduler_options(const SchedulerOptions& options);

}  // namespace htcgrid
