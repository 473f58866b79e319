// What keeps the gateway as a whole from running tasks.
#pragma once

#include <span>
#include <string>

#include "libhtcgrid/base/names.hpp"

namespace htcgrid {

/// The most serious outage comes first. A service is out if every copy of it is stopped, frozen or failing.
enum class Outage { disk_full, dispatcher, controller };

template <>
struct Names<Outage> {
    static constexpr std::array words{"disk_full", "dispatcher", "controller"};
};

/// Returns text such as "no dispatcher is working and no controller is working".
[[nodiscard]] std::string describe_outages(std::span<const Outage> outages);

/// Describes the outages, their effect and what a user can do. `outages` must not be empty.
[[nodiscard]] std::string explain_outages(std::span<const Outage> outages, bool is_site_mode);

}  // namespace htcgrid
