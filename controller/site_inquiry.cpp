#include "controller/site_inquiry.hpp"

#include <algorithm>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"

namespace htcgrid::controller {
namespace {

using namespace std::chrono_literals;

/// Each of these says that the same job may be taken later.
constexpr auto passing_causes =
    std::to_array<std::string_view>({"maxsubmit", "maximum number of jobs", "would exceed", "per-user limit",
                                     "too many", "unable to contact", "cannot connect", "connection refused",
                                     "required node not available", "(inactive or drain)", "temporarily"});

struct SettingHint {
    std::string_view cause;
    std::string_view remedy;
};

/// The first entry whose cause occurs in the scheduler's words is used.
constexpr auto setting_hints = std::to_array<SettingHint>({
    {"filesystems", "name them with --arg=-l --arg=filesystems=..."},
    {"supported policy", "give --qos and --constraint"},
    {"qosmin", "raise --nodes or --cores, or give another --qos"},
    {"invalid qos", "give another --qos"},
    {"feature", "change --constraint"},
    {"reservation", "change --reservation"},
    {"parallel environment", "give another --pe"},
    {"gres", "change --gpus"},
    {"generic resource", "change --gpus"},
    {"accounting/qos", "change --qos, --nodes, --cores or --time"},
    {"account", "give another --project"},
    {"project", "give another --project"},
    {"memory", "change --memory"},
    {"processors", "change --cores"},
    {"time", "change --time"},
});

class SiteInquiry {
public:
    SiteInquiry(const SiteInfo& site, const SiteDefinition& definition, const AskScheduler& ask)
        : site_{site}, definition_{definition}, ask_{ask} {}

    QueueRules run() {
        QueueRules rules = site_.rules;
        const std::optional<std::string> refusal = ask_(site_, definition_.nodes, time_);
        if (!refusal) {
            // `site test` and parallel jobs ask for less than the usual size.
            if (definition_.nodes > 2 && ask_(site_, std::max(2, rules.least_nodes), time_))
                rules.least_nodes = definition_.nodes;
            rules.least_time = least_time();
            return rules;
        }
        words_ = lower_case(*refusal);
        if (std::ranges::any_of(passing_causes, [&](std::string_view cause) { return mentions(cause); }))
            return rules;
        // Jobs can bring a project of their own.
        rules.needs_project = definition_.project.empty() && !mentions("accounting/") &&
                              (mentions("account") || mentions("project"));
        if (rules.needs_project) return rules;
        refuse("the scheduler refuses its partitions: {}. To change that, {}",
               trim(*refusal).substr(0, refusal->find_last_not_of(". ") + 1), find_remedy());
    }

private:
    [[nodiscard]] bool mentions(std::string_view text) const {
        return words_.find(text) != std::string::npos;
    }

    [[nodiscard]] Duration least_time() const {
        for (const Duration time : {2min, 5min, 10min, 30min}) {
            if (time >= time_) break;
            if (!ask_(site_, definition_.nodes, time)) return time == 2min ? Duration{} : time;
        }
        return time_;
    }

    [[nodiscard]] bool is_taken_without(const char* option) const {
        SiteInfo changed = site_;
        changed.definition.emplace(definition_).omitted.emplace_back(option);
        return !ask_(changed, definition_.nodes, time_);
    }

    /// A change that the scheduler accepts is the surest advice. Failing that, its words may name the cause.
    [[nodiscard]] std::string find_remedy() const {
        if (!definition_.memory && is_taken_without("memory"))
            return "add --omit memory, which the scheduler accepts";
        if (definition_.gpus > 0 && is_taken_without("gpus"))
            return "change --gpus or --queue, or add --omit gpus if every node of this queue comes with its "
                   "GPUs";
        for (const int nodes : {1, 2, 3, 4, 8, 10, 16}) {
            if (nodes != definition_.nodes && !definition_.traits().sends_files && !ask_(site_, nodes, time_))
                return fmt::format("give --nodes {}, which the scheduler accepts", nodes);
        }
        for (const Duration time : {240min, 60min, 30min, 10min}) {
            if (time != time_ && !ask_(site_, definition_.nodes, time))
                return fmt::format("give --time {}, which the scheduler accepts", format_duration(time));
        }
        const auto* const hint =
            std::ranges::find_if(setting_hints, [&](const SettingHint& one) { return mentions(one.cause); });
        return hint == setting_hints.end() ? "see --queue, --arg and --omit in 'htcgrid site add --help'"
                                           : std::string{hint->remedy};
    }

    const SiteInfo& site_;
    const SiteDefinition& definition_;
    const AskScheduler& ask_;
    Duration time_ = site_.time_limit.value_or(Duration{});
    std::string words_;  // The scheduler's refusal, in lower case.
};

}  // namespace

QueueRules learn_rules(const SiteInfo& site, const AskScheduler& ask) {
    return site.definition ? SiteInquiry{site, *site.definition, ask}.run() : site.rules;
}

}  // namespace htcgrid::controller
