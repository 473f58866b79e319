#include "controller/drivers/driver.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"

namespace htcgrid::controller {

const Driver& driver_for(const SiteDefinition& site) {
    constexpr std::array drivers{&slurm, &gridengine, &openpbs, &torque, &cobalt, &cobalt_bgl};
    static_assert(drivers.size() == Names<Scheduler>::words.size());
    return *drivers.at(static_cast<std::size_t>(site.scheduler.value_or(Scheduler::slurm)));
}

void add_option(Argv& words, const char* option, const std::string& value) {
    if (!value.empty()) words.insert(words.end(), {option, value});
}

Argv complete_command(Argv words, const BatchRequest& request, const Argv& naming, const Argv& program) {
    words.insert(words.end(), request.site.arguments.begin(), request.site.arguments.end());
    words.insert(words.end(), naming.begin(), naming.end());
    words.insert(words.end(), program.begin(), program.end());
    return words;
}

/// qsub reads the begin time in its own time zone, which may be far from ours.
Argv with_begin_time(Argv qsub, const BatchRequest& request) {
    if (!request.begin) return qsub;
    std::string digits = format_utc(*request.begin);
    std::erase_if(digits, [](char letter) { return letter < '0' || letter > '9'; });
    constexpr std::size_t up_to_minutes = 12;
    add_option(qsub, "-a", digits.substr(0, up_to_minutes) + "." + digits.substr(up_to_minutes, 2));
    qsub.insert(qsub.begin(), {"env", "TZ=UTC0"});
    return qsub;
}

std::string whole_minutes(Duration time) {
    return std::to_string(std::chrono::ceil<std::chrono::minutes>(time).count());
}

std::string clock_time(Duration time) {
    const auto seconds = std::chrono::ceil<std::chrono::seconds>(time).count();
    return fmt::format("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
}

bool is_number(std::string_view text) {
    return to_integer<std::uint64_t>(text).has_value();
}

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> choices) {
    return std::ranges::count(choices, word) > 0;
}

void refuse_queue(const std::string& queue, Argv known) {
    std::ranges::sort(known);
    known.erase(std::ranges::unique(known).begin(), known.end());
    refuse("{}; the queues are: {}",
           queue.empty() ? "there is no default queue, so name one" : "there is no queue " + quote(queue),
           fmt::join(known, ", "));
}

}  // namespace htcgrid::controller
