#include "controller/drivers/driver.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"

namespace htcgrid::controller {

namespace {

/// A spelling that ends in = is a resource, which may stand in a list after -l.
bool gives_option(std::string_view word, std::string_view spelling) {
    if (spelling.ends_with('=')) {
        if (word.starts_with("-l")) word.remove_prefix(2);
        return std::ranges::any_of(split(word, ','),
                                   [&](std::string_view part) { return trim(part).starts_with(spelling); });
    }
    const bool is_short = spelling.size() == 2;
    return is_short ? word.starts_with(spelling) : split(word, '=').front() == spelling;
}

}  // namespace

const Driver& driver_for(Scheduler scheduler) {
    constexpr std::array drivers{&slurm, &gridengine, &openpbs, &torque, &cobalt, &cobalt_bgl, &htcondor};
    static_assert(drivers.size() == Names<Scheduler>::words.size());
    return *drivers.at(static_cast<std::size_t>(scheduler));
}

const Driver& driver_for(const SiteDefinition& site) {
    return driver_for(site.scheduler.value_or(Scheduler::slurm));
}

Argv with_value(const char* option, const std::string& value) {
    return value.empty() ? Argv{} : Argv{option, value};
}

Argv with_prefix(std::string_view prefix, const std::string& value) {
    return word_if(!value.empty(), std::string{prefix} + value);
}

Argv word_if(bool is_wanted, std::string word) {
    return is_wanted ? Argv{std::move(word)} : Argv{};
}

/// qsub reads the begin time in its own time zone, which may be far from ours.
SubmitCommand with_begin_time(SubmitCommand qsub, const BatchRequest& request) {
    if (!request.begin) return qsub;
    std::string digits = format_utc(*request.begin);
    std::erase_if(digits, [](char letter) { return letter < '0' || letter > '9'; });
    constexpr std::size_t up_to_minutes = 12;
    qsub.options.push_back(
        {"begin", with_value("-a", digits.substr(0, up_to_minutes) + "." + digits.substr(up_to_minutes, 2))});
    qsub.program.insert(qsub.program.begin(), {"env", "TZ=UTC0"});
    return qsub;
}

bool keeps_option(const SiteDefinition& site, const SubmitOption& option) {
    const auto is_given = [&](std::string_view spelling) {
        return !spelling.empty() && std::ranges::any_of(site.arguments, [&](const std::string& word) {
            return gives_option(word, spelling);
        });
    };
    return !site.omits(option.name) && std::ranges::none_of(split(option.conflicts, ' '), is_given);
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

void refuse_queue(const std::string& queue, Argv known) {
    std::ranges::sort(known);
    known.erase(std::ranges::unique(known).begin(), known.end());
    refuse("{}; the queues are: {}",
           queue.empty() ? "there is no default queue, so name one" : "there is no queue " + quote(queue),
           fmt::join(known, ", "));
}

}  // namespace htcgrid::controller
