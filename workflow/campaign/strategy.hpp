// What a campaign does next. No I/O: the director and the benchmark's simulation both ask here.
//
// It weighs the work that would get done by the ends of the allocations that are running now. A layout lasts
// until the first of its allocations ends, and then the best of the rest takes over, after the cost of a
// change.
#pragma once

#include "workflow/campaign/layout.hpp"

namespace htcgrid::workflow::campaign {

struct Standing {
    struct Post {
        bool has_job = false;
        std::optional<Duration> usable;  ///< While that runs: until components there must be asked to stop.
    };
    struct Run {
        Layout layout;
        Duration age{};
        Duration left{};  ///< Until it is asked to stop anyway. Zero once it has been.
    };

    std::vector<Post> posts;  ///< One for each queue.
    std::optional<Run> run;
    double work_left = 0;
    Duration last_change{};  ///< As measured.
};

struct Moves {
    struct Start {
        Layout layout;
        Duration length{};  ///< From now until it is asked to stop.
    };

    Sites submit;
    Sites release;
    std::optional<Start> start;
    bool stop = false;
};

class Strategy {
public:
    Strategy(const Campaign& campaign, Model model);

    [[nodiscard]] Moves decide(const Standing& standing);
    /// Of a leg that has ended well.
    void learn_from(const Layout& layout, double work, Duration time);
    [[nodiscard]] const std::optional<Layout>& best(Sites available);
    [[nodiscard]] const Model& model() const { return model_; }

private:
    struct Option {
        Layout layout;
        double end = 0;  // In seconds from now.
    };

    struct Prospect {
        double work = 0;
        const Option* first = nullptr;
    };

    [[nodiscard]] std::vector<Option> options_in(const Standing& standing);
    [[nodiscard]] Prospect best_from(double time, std::span<const Option> options, double change) const;
    [[nodiscard]] bool is_worth_stopping(const Standing& standing, const Standing::Run& run,
                                         std::span<const Option> options) const;

    Model model_;
    Duration change_;
    std::optional<Duration> save_every_;
    std::map<unsigned long, std::optional<Layout>> layouts_;  // By the sites that they may use.
};

}  // namespace htcgrid::workflow::campaign
