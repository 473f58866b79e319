// Runs one leg, from its start until its restart files are saved or it has failed.
#pragma once

#include <set>

#include "workflow/campaign/agent_jobs.hpp"
#include "workflow/campaign/site_directory.hpp"

namespace htcgrid::workflow::campaign {

/// Returns the leg's layout, or nothing if the campaign no longer has its components, sites or sizes.
[[nodiscard]] std::optional<Layout> layout_of(const Leg& leg, const Campaign& campaign);

class LegRunner {
public:
    struct Context {
        const Campaign& campaign;
        const SiteModel& site_model;
        const Archive& archive;
        std::span<const SiteDirectory> directories;
        const AgentJobs& agents;
    };

    struct Suspect {
        int queue = 0;
        bool is_unreachable = false;  ///< If so, the failure does not count against the campaign.
    };

    /// The leg may be one that an earlier director has started.
    LegRunner(const Context& context, Leg& leg, Layout layout)
        : context_{context}, leg_{leg}, layout_{std::move(layout)} {}

    /// Starts the leg from the restart files of `restart_leg`, or from the beginning if there is none.
    void start(std::optional<int> restart_leg);
    void ask_to_stop();
    /// Checks on the components. Call it repeatedly until the leg is saved or has failed.
    void poll();
    void abandon(std::string why);

    [[nodiscard]] const Layout& layout() const { return layout_; }
    [[nodiscard]] bool is_stopping() const { return is_stop_requested_ || first_end_.has_value(); }
    /// Returns the site where the leg has failed, if that site may be the cause.
    [[nodiscard]] const std::optional<Suspect>& suspect() const { return suspect_; }

private:
    struct End {
        Duration run_time{};
        std::string outcome;
    };

    void read_ends();
    /// Sends the order once to each site. An unreachable site is tried again at the next call.
    void order_all(std::string_view word);
    void collect_results();
    void fail_leg(std::string why);

    Context context_;
    Leg& leg_;
    Layout layout_;
    std::map<std::size_t, End> ends_;
    std::optional<std::size_t> first_failed_;  // The first component that was seen to fail.
    std::set<std::pair<int, std::string_view>> sent_orders_;
    std::optional<Timestamp> first_end_;
    std::optional<Timestamp> problem_since_;
    std::optional<Suspect> suspect_;
    bool is_stop_requested_ = false;
};

}  // namespace htcgrid::workflow::campaign
