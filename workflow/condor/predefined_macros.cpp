#include "workflow/condor/predefined_macros.hpp"

#include <ctime>

namespace htcgrid::workflow {

void predefine_macros(Macros& macros, const fs::path& submit_file, std::int64_t time) {
    const std::time_t seconds = time;
    std::tm date{};
    ::localtime_r(&seconds, &date);
    static const std::string architecture = machine_type() == "x86_64" ? "X86_64" : machine_type();
    for (const auto& [name, value] : std::initializer_list<std::pair<const char*, std::string>>{
             {"arch", architecture},
             {"opsys", "LINUX"},
             {"islinux", "1"},
             {"iswindows", "0"},
             {"jobid", "$(ClusterId).$(ProcId)"},
             {"joblistid", "$(ClusterId)"},
             {"node", ""},
             {"request_cpus", "$(RequestCpus)"},
             {"request_memory", "$(RequestMemory)"},
             {"submit_file", submit_file},
             {"submit_time", std::to_string(time)},
             {"year", std::to_string(date.tm_year + 1900)},
             {"month", fmt::format("{:02}", date.tm_mon + 1)},
             {"day", fmt::format("{:02}", date.tm_mday)}})
        macros.predefine(name, value);
    for (const char* const name :
         {"opsysandver", "opsysmajorver", "opsysver", "spool", "taskid", "dag_parent_names"})
        macros.forbid(name, "only HTCondor has its value, so define it yourself");
    predefine_counters(macros, {});
}

void predefine_counters(Macros& macros, const JobCounters& counters) {
    for (const auto& [name, value] : {std::pair{"process", counters.process},
                                      {"procid", counters.process},
                                      {"step", counters.step},
                                      {"row", counters.row},
                                      {"itemindex", counters.row}})
        macros.predefine(name, std::to_string(value));
}

}  // namespace htcgrid::workflow
