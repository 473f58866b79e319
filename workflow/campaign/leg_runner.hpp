// Takes one leg after another from its start to a saved set of restart files, or to a failure.
#pragma once

#include <set>

#include "workflow/campaign/outpost.hpp"
#include "workflow/campaign/posts.hpp"

namespace htcgrid::workflow::campaign {

/// Nothing if the campaign no longer has those components, sites or sizes.
[[nodiscard]] std::optional<Layout> layout_of(const Leg& leg, const Campaign& campaign);

class LegRunner {
public:
    struct Surroundings {
        const Campaign& campaign;
        const Terrain& terrain;
        const Archive& archive;
        std::span<const Outpost> outposts;
        const Posts& posts;
    };

    struct Suspect {
        int queue = 0;
        bool is_unreachable = false;  ///< Then the failure does not count against the campaign.
    };

    /// The leg may be one that an earlier director has started.
    LegRunner(const Surroundings& around, Leg& leg, Layout layout)
        : around_{around}, leg_{leg}, layout_{std::move(layout)} {}

    /// From the restart files of leg `set`.
    void start(std::optional<int> set);
    void ask_to_stop();
    /// Until the leg is saved or has failed.
    void tend();
    void abandon(std::string why);

    [[nodiscard]] const Layout& layout() const { return layout_; }
    [[nodiscard]] bool is_stopping() const { return is_asked_ || first_end_.has_value(); }
    /// Where it has failed, if that site may be the cause.
    [[nodiscard]] const std::optional<Suspect>& suspect() const { return suspect_; }

private:
    struct End {
        Duration run_time{};
        std::string verdict;
    };

    void gather_ends();
    /// Each site gets it once, when it can be reached.
    void tell_all(std::string_view word);
    void collect();
    void fail_leg(std::string why);

    Surroundings around_;
    Leg& leg_;
    Layout layout_;
    std::map<std::size_t, End> ends_;
    std::optional<std::size_t> culprit_;  // The first component that was seen to fail.
    std::set<std::pair<int, std::string_view>> told_;
    std::optional<Timestamp> first_end_;
    std::optional<Timestamp> trouble_since_;
    std::optional<Suspect> suspect_;
    bool is_asked_ = false;
};

}  // namespace htcgrid::workflow::campaign
