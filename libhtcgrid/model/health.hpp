// What keeps the gateway as a whole from running tasks.
#pragma once

#include <span>
#include <string>

#include "libhtcgrid/model/names.hpp"

namespace htcgrid {

/// In order of gravity. A dispatcher or a controller is out if every copy is stopped, frozen or failing.
enum class Outage { disk_full, dispatcher, controller };

template <>
struct Names<Outage> {
    static constexpr std::array words{"disk_full", "dispatcher", "controller"};
};

/// Such as "no dispatcher is working, and no controller is working".
[[nodiscard]] std::string describe_outages(std::span<const Outage> outages);

/// The same, with what follows from it and what a user can do. There must be at least one.
[[nodiscard]] std::string explain_outages(std::span<const Outage> outages, bool is_site_mode);

}  // namespace htcgrid
