// Decides what a campaign does next. No I/O: the director and the benchmark's simulation both use it.
//
// It compares how much work would be done before the running allocations end. A layout lasts until the first
// of its allocations ends. The best layout on the rest then takes over, after the time that a change costs.
#pragma once

#include "workflow/campaign/layout.hpp"

namespace htcgrid::workflow::campaign {

struct CampaignSnapshot {
    struct QueueState {
        bool has_job = false;
        std::optional<Duration> usable;  ///< For a running job, the time until it must stop its components.
    };
    struct Run {
        Layout layout;
        Duration age{};
        Duration left{};  ///< The time until the leg is due to stop. It is zero once the leg is stopping.
    };

    std::vector<QueueState> queues;
    std::optional<Run> run;
    double work_left = 0;
    Duration last_change{};  ///< The measured time that the last change of layout took.
};

struct Decision {
    struct NextLeg {
        Layout layout;
        Duration length{};  ///< The time from now until the leg is asked to stop.
    };

    Sites submit;
    Sites release;
    std::optional<NextLeg> start;
    bool stop = false;
};

class Strategy {
public:
    Strategy(const Campaign& campaign, PerformanceModel model);

    [[nodiscard]] Decision decide(const CampaignSnapshot& snapshot);
    /// Corrects the model with the work and the run time of a leg that was saved.
    void learn_from(const Layout& layout, double work, Duration time);
    [[nodiscard]] const std::optional<Layout>& best(Sites available);
    [[nodiscard]] const PerformanceModel& model() const { return model_; }

private:
    struct Option {
        Layout layout;
        double end = 0;  // In seconds from now.
    };

    struct ExpectedWork {
        double work = 0;
        const Option* first = nullptr;
    };

    [[nodiscard]] std::vector<Option> options_for(const CampaignSnapshot& snapshot);
    [[nodiscard]] ExpectedWork best_from(double time, std::span<const Option> options, double change) const;
    [[nodiscard]] bool is_worth_stopping(const CampaignSnapshot& snapshot, const CampaignSnapshot::Run& run,
                                         std::span<const Option> options) const;

    PerformanceModel model_;
    Duration change_;
    std::optional<Duration> save_every_;
    std::map<unsigned long, std::optional<Layout>> layouts_;  // The best one for each set of sites.
};

}  // namespace htcgrid::workflow::campaign
