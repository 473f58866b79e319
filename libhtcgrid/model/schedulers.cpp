#include "libhtcgrid/model/schedulers.hpp"

#include "libhtcgrid/base/text.hpp"

namespace htcgrid {

const SchedulerTraits& traits_of(Scheduler scheduler) {
    static constexpr auto traits = std::to_array<SchedulerTraits>({
        // slurm
        {.orders_unknown_nodes = true, .options = "qos constraint reservation"},
        // gridengine
        {},
        // openpbs
        {.needs_cores = true},
        // torque
        {.needs_cores = true, .options = "qos constraint reservation"},
        // cobalt
        {.needs_cores = true, .tells_cores = false, .takes_begin_time = false, .options = "reservation"},
        // cobalt-bgl
        {.tells_cores = false, .takes_begin_time = false, .starts_each_core = true, .options = ""},
        // htcondor
        {.tells_cores = false, .takes_begin_time = false, .sends_files = true, .options = "constraint"},
    });
    static_assert(traits.size() == Names<Scheduler>::words.size());
    return traits.at(static_cast<std::size_t>(scheduler));
}

Scheduler parse_scheduler(const std::string& text) {
    const std::string word = lower_case(text);
    if (word == "condor") return Scheduler::htcondor;
    if (word == "sge") return Scheduler::gridengine;
    if (word == "pbs" || word == "pbspro") return Scheduler::openpbs;
    return parse_name<Scheduler>(word);
}

}  // namespace htcgrid
