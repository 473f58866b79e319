#include "libhtcgrid/model/health.hpp"

#include <fmt/core.h>

namespace htcgrid {
namespace {

const char* effect_of(Outage outage) {
    return outage == Outage::controller ? "no partition is ordered or released"
                                        : "no task is started and results may have to wait";
}

const char* remedy_for(Outage outage, bool is_site_mode) {
    if (is_site_mode) return "tell the gateway's administrator";
    if (outage == Outage::disk_full)
        return "make room on the disk of htcgrid's home, or cancel and purge jobs; work then continues by "
               "itself";
    return "see log/server.log in htcgrid's home";
}

}  // namespace

std::string describe_outages(std::span<const Outage> outages) {
    std::string text;
    for (const Outage outage : outages) {
        if (!text.empty()) text += " and ";
        text += outage == Outage::disk_full ? "the disk of the database or file store is full"
                                            : fmt::format("no {} is working", name_of(outage));
    }
    return text;
}

std::string explain_outages(std::span<const Outage> outages, bool is_site_mode) {
    return fmt::format("{}, so {}: {}", describe_outages(outages), effect_of(outages.front()),
                       remedy_for(outages.front(), is_site_mode));
}

}  // namespace htcgrid
