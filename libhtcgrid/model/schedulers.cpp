#include "libhtcgrid/model/schedulers.hpp"

#include "libhtcgrid/base/text.hpp"

namespace htcgrid {

const SchedulerTraits& traits_of(Scheduler scheduler) {
    static constexpr auto traits = std::to_array<SchedulerTraits>({
        {.orders_unknown_nodes = true},                                               // slurm
        {},                                                                           // gridengine
        {.needs_cores = true},                                                        // openpbs
        {.needs_cores = true},                                                        // torque
        {.needs_cores = true, .tells_cores = false, .takes_begin_time = false},       // cobalt
        {.tells_cores = false, .takes_begin_time = false, .starts_each_core = true},  // cobalt-bgl
    });
    static_assert(traits.size() == Names<Scheduler>::words.size());
    return traits.at(static_cast<std::size_t>(scheduler));
}

Scheduler parse_scheduler(const std::string& text) {
    const std::string word = lower_case(text);
    if (word == "sge") return Scheduler::gridengine;
    if (word == "pbs" || word == "pbspro") return Scheduler::openpbs;
    return parse_name<Scheduler>(word);
}

}  // namespace htcgrid
