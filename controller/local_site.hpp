#pragma once

#include <vector>

#include "controller/site.hpp"
#include "libhtcgrid/config/settings.hpp"
#include "libhtcgrid/system/home.hpp"
#include "libhtcgrid/system/process.hpp"

namespace htcgrid::controller {

/// This machine. A partition is one launcher, in a session of its own so that it outlives the server.
class LocalSite final : public Site {
public:
    static constexpr const char* name = "local";

    /// Launchers from before a restart are told of `dispatcher`, in case it has moved.
    LocalSite(Home home, const Settings& settings, int slots, const Address& dispatcher);

    [[nodiscard]] const SiteInfo& info() const override { return info_; }
    std::string submit(const Ticket& ticket) override;
    [[nodiscard]] std::map<PartitionId, std::string> find_ended(
        std::span<const PartitionInfo> partitions) override;
    void cancel(const PartitionInfo& partition) override;
    void clean_up(PartitionId partition) override;

private:
    [[nodiscard]] fs::path directory_of(PartitionId partition) const;

    Home home_;
    SiteInfo info_;
    Duration time_to_leave_;
    std::map<PartitionId, Clock::time_point> cancelled_;
};

[[nodiscard]] std::vector<pid_t> local_launchers(const Home& home);

/// Waits until they are gone. With a dispatcher still there, they hand their tasks back first.
void stop_local_launchers(const Home& home, const Settings& settings);

}  // namespace htcgrid::controller
