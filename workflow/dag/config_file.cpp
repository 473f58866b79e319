#include "workflow/dag/config_file.hpp"

#include "libhtcgrid/base/text.hpp"
#include "workflow/condor/arithmetic.hpp"
#include "workflow/condor/macros.hpp"

namespace htcgrid::workflow {
namespace {

/// Whether htcgrid does what DAGMan does with this setting. Most settings only tune DAGMan's pace or its
/// logs.
bool is_harmless_setting(const std::string& name, std::string_view value) {
    static const std::map<std::string, double> fixed_values{{"dagman_always_run_post", 0},
                                                            {"dagman_default_append_vars", 0},
                                                            {"dagman_auto_rescue", 1},
                                                            {"dagman_reset_retries_upon_rescue", 1},
                                                            {"dagman_munge_node_names", 1},
                                                            {"dagman_prohibit_multi_jobs", 0},
                                                            {"dagman_put_failed_jobs_on_hold", 0},
                                                            {"dagman_node_job_failure_tolerance", 0},
                                                            {"dagman_remove_job_list_on_failure", 1}};
    if (value.empty()) return true;
    if (const auto fixed = fixed_values.find(name); fixed != fixed_values.end())
        return calculate(value) == fixed->second;
    return name != "dagman_condor_submit_exe" && name != "dagman_insert_sub_file";
}

}  // namespace

void check_dagman_settings(std::string_view text, const std::string& name) {
    for (LineReader lines{text}; const auto line = lines.next();) {
        const std::string_view setting = line->text;
        const std::size_t equals = setting.find('=');
        const std::string key = lower_case(trim(setting.substr(0, equals)));
        if (equals == std::string_view::npos || !is_macro_name(key))
            refuse_at({name, line->number}, "{} is not of the form NAME = VALUE", quote(setting));
        if (!is_harmless_setting(key, trim(setting.substr(equals + 1))))
            refuse_at({name, line->number}, "{} cannot be honoured", quote(setting),
                      Remedy{"run this workflow with DAGMan, through htcgrid-gahp"});
    }
}

}  // namespace htcgrid::workflow
