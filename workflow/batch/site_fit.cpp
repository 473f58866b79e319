#include "workflow/batch/site_fit.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "libhtcgrid/base/text.hpp"
#include "workflow/batch/slurm.hpp"

namespace htcgrid::workflow {
namespace {

using Sites = std::vector<const SiteInfo*>;

template <class Test>
Sites sites_that(const Sites& sites, Test test) {
    Sites kept;
    std::ranges::copy_if(sites, std::back_inserter(kept), [&](const SiteInfo* site) { return test(*site); });
    return kept;
}

bool orders_with(const SiteInfo& site, const Option& wanted) {
    if (!site.definition) return false;
    std::vector<std::string> words = site.definition->arguments;
    for (const auto& [option, value] : {std::pair{"--qos=", site.definition->qos},
                                        {"--constraint=", site.definition->constraint},
                                        {"--reservation=", site.definition->reservation}}) {
        if (!value.empty() && site.definition->scheduler == Scheduler::slurm)
            words.insert(words.begin(), option + value);
    }
    const auto gives = [&](const std::string& list) {
        return list == wanted.text() || std::ranges::count(comma_list(list), wanted.text()) > 0;
    };
    if (!has_option(sbatch_syntax(), wanted.name)) {
        return std::ranges::any_of(words, [&](const std::string& word) {
            return gives(word.starts_with("-" + wanted.name) ? word.substr(wanted.name.size() + 1) : word);
        });
    }
    try {
        const ParsedOptions parsed = parse_options(words, sbatch_syntax(), AfterOperand::options);
        const Option* const found = parsed.find(wanted.name);
        return found != nullptr && gives(found->text());
    } catch (const Error&) {
        // The site has an option of a newer Slurm or of a plug-in, so only the full spelling can be
        // recognised.
        return std::ranges::count(words, wanted.spelling() + "=" + wanted.text()) > 0;
    }
}

[[noreturn]] void refuse_need(const SiteNeed& need) {
    const Option& option = need.option;
    const std::string argument =
        has_option(sbatch_syntax(), option.name)
            ? shell_quote(fmt::format("--arg=--{}={}", option.name, option.text()))
            : fmt::format("--arg=-{} {}", option.name, shell_quote("--arg=" + option.text()));
    std::string remedy = fmt::format("add a site with {}", printable(argument));
    if (option.name == "qos" || option.name == "constraint" || option.name == "reservation")
        remedy = "give --site to pass it on to that site's Slurm, or " + remedy;
    if (need.amount) remedy += fmt::format(", or offer the named resource {}", quote(need.amount->first));
    refuse("no site offers {}", quote(option.text()), Remedy{"leave it out, or {}", remedy});
}

class SiteChooser {
public:
    SiteChooser(BatchScript& script, const GatewayOffer& offer, Warnings& warnings)
        : script_{script}, offer_{offer}, warnings_{warnings}, are_named_{!script.job.site.empty()} {
        for (const SiteInfo& site : offer.sites) {
            if (site.is_open() && site.is_among(script.job.site)) sites_.push_back(&site);
        }
    }

    /// Returns the sites where the job may run.
    Sites choose() {
        if (!are_named_ && !script_.queues.empty()) keep_queues();
        if (!are_named_ && !is_narrowed_)
            sites_ = sites_that(sites_, [](const SiteInfo& site) { return !site.is_reserved; });
        for (const SiteNeed& need : script_.site_needs) with_option(need.option, [&] { meet(need); });
        if (is_narrowed_) {
            std::vector<std::string> names;
            for (const SiteInfo* const site : sites_) names.push_back(site->name);
            script_.job.site = fmt::format("{}", fmt::join(names, ","));
        }
        return sites_;
    }

private:
    bool narrow_to(Sites sites) {
        if (sites.empty()) return false;
        sites_ = std::move(sites);
        return is_narrowed_ = true;
    }

    void keep_queues() {
        const auto has_one = [&](const SiteInfo& site) {
            return std::ranges::any_of(script_.queues,
                                       [&](const std::string& queue) { return has_queue(site, queue); });
        };
        if (narrow_to(sites_that(sites_, has_one))) return;
        warnings_.add({}, fmt::format("no site has the queue {}, so the job may run at any",
                                      quote(script_.queues.front())));
    }

    [[nodiscard]] bool has_resource(const std::string& name) const {
        return std::ranges::count(offer_.pools, name, &Pool::name) > 0 ||
               std::ranges::any_of(sites_, [&](const SiteInfo* site) { return site->node.named[name] > 0; });
    }

    /// A QOS, constraint or reservation goes with the job to the sites that have the script's own scheduler.
    /// That is only for sites that the user has named, since a job would wait for ever where the value is
    /// unknown.
    bool pass_to_scheduler(const Option& option) {
        JobDescription& job = script_.job;
        const std::map<std::string_view, std::string*> members{
            {"qos", &job.qos}, {"constraint", &job.constraint}, {"reservation", &job.reservation}};
        const auto member = members.find(option.name);
        const auto takes_it = [&](const SiteInfo& site) {
            return site.definition && site.definition->scheduler == Scheduler::slurm &&
                   !site.definition->is_shared && !site.definition->omits(option.name);
        };
        if (member == members.end() || !narrow_to(sites_that(sites_, takes_it))) return false;
        *member->second = option.text();
        return true;
    }

    void meet(const SiteNeed& need) {
        if (need.amount && has_resource(need.amount->first)) {
            script_.job.resources.named.insert_or_assign(need.amount->first, need.amount->second);
            return;
        }
        if (narrow_to(
                sites_that(sites_, [&](const SiteInfo& site) { return orders_with(site, need.option); })))
            return;
        if (!are_named_) refuse_need(need);
        if (pass_to_scheduler(need.option)) return;
        warnings_.add(need.option.location,
                      fmt::format("--site is used instead of {}", quote(need.option.text())));
    }

    BatchScript& script_;
    const GatewayOffer& offer_;
    Warnings& warnings_;
    bool are_named_;
    bool is_narrowed_ = false;
    Sites sites_;
};

/// Only a batch site can give a job several nodes, so only its nodes' size makes a job spread.
ResourceSet largest_batch_node(const Sites& sites) {
    const Sites batch_sites =
        sites_that(sites, [](const SiteInfo& site) { return site.definition.has_value(); });
    if (batch_sites.empty()) return {};
    const auto size = [](const SiteInfo* site) {
        return std::pair{site->node.cores, site->node.named[gpu_resource]};
    };
    return std::ranges::max(batch_sites, {}, size)->node;
}

int fewest_devices(const Sites& sites) {
    if (sites.empty()) return 0;
    const auto devices = [](const SiteInfo* site) { return site->node.named[gpu_resource] / whole_amount; };
    return static_cast<int>(devices(std::ranges::min(sites, {}, devices)));
}

/// htcgrid has an srun of its own for ranks on one node, except at a remote site. A job that takes its node
/// whole gains nothing from sharing a partition, so it gets the scheduler's srun.
bool needs_own_allocation(const BatchScript& script, const Sites& sites) {
    if (script.layout.nodes > 1) return true;
    const bool may_be_remote = std::ranges::any_of(sites, &SiteInfo::is_remote);
    if (script.dialect == Dialect::slurm && may_be_remote && script.mentions("srun")) return true;
    const bool has_several_ranks = script.layout.ranks > 1 || script.processes_per_rank > 1;
    if (!has_several_ranks || !script.starts_ranks()) return false;
    return script.dialect != Dialect::slurm || may_be_remote || script.job.resources.mode == NodeMode::co;
}

void set_resources(BatchScript& script) {
    const RankLayout& layout = script.layout;
    Resources& needs = script.job.resources;
    Amounts amounts = amounts_of(needs);
    amounts.set(gpu_resource, layout.devices * whole_amount);
    set_amounts(needs, amounts);
    needs.nodes = layout.nodes;
    needs.cpus = layout.cpus;
    needs.memory = layout.memory;
    const int processes =
        positive_count(std::to_string(std::int64_t{layout.ranks_per_node} * script.processes_per_rank));
    if (script.job.own_allocation) {
        // Such a job has its nodes whole, so no core is lost by rounding.
        needs.ranks = script.request.overcommits ? 1 : processes;
        needs.cpus = std::max(needs.cpus / needs.ranks, 1) * needs.ranks;
    } else if (processes > 1 && needs.cpus % processes == 0 &&
               (needs.cpus > processes || script.starts_ranks())) {
        needs.ranks = processes;
    }
}

}  // namespace

bool depends_on_sites(const BatchScript& script) {
    return !script.queues.empty() || !script.site_needs.empty() || script.request.ranks > 1 ||
           script.request.devices > 1 || script.job.resources.mode == NodeMode::co ||
           !script.job.site.empty();
}

bool has_queue(const SiteInfo& site, std::string_view queue) {
    return site.name == queue || (site.definition && names_site(site.definition->queue, queue));
}

void fit_to_sites(BatchScript& script, const std::optional<GatewayOffer>& offer, Warnings& warnings) {
    const Sites sites = offer ? SiteChooser{script, *offer, warnings}.choose() : Sites{};
    script.layout = lay_out(script.request, largest_batch_node(sites));
    // Under Slurm a whole node comes with its GPUs.
    if (script.dialect == Dialect::slurm && script.job.resources.mode == NodeMode::co &&
        script.layout.devices == 0)
        script.layout.devices = fewest_devices(sites);
    script.job.own_allocation = needs_own_allocation(script, sites);
    set_resources(script);
}

void adopt_resources(BatchScript& script) {
    const Resources& needs = script.job.resources;
    RankLayout& layout = script.layout;
    const int processes = layout.ranks_per_node * script.processes_per_rank;
    const bool is_same_shape = needs.nodes == layout.nodes &&
                               (needs.ranks == 0 || needs.ranks == processes || script.request.overcommits);
    if (!is_same_shape || (needs.cpus != layout.cpus && !script.job.own_allocation)) {
        layout.nodes = needs.nodes;
        layout.ranks_per_node = needs.ranks > 0 ? needs.ranks : std::min(processes, needs.cpus);
        layout.ranks = positive_count(std::to_string(std::int64_t{layout.nodes} * layout.ranks_per_node));
        layout.cpus = needs.cpus;
        script.processes_per_rank = 1;
        script.request = {.ranks = layout.ranks,
                          .cpus_per_rank = std::max(1, needs.cpus / layout.ranks_per_node)};
        script.variables["SLURM_CPUS_PER_TASK"] = std::to_string(script.request.cpus_per_rank);
        for (const char* const outdated : {"SLURM_NTASKS_PER_NODE", "NCPUS", "OMP_NUM_THREADS"})
            script.variables.erase(outdated);
        if (script.dialect != Dialect::slurm) script.variables.erase("SLURM_CPUS_PER_TASK");
    }
    if (needs.memory != layout.memory) script.request.memory_per_cpu = script.request.memory_per_device = 0;
    layout.memory = needs.memory;
    layout.devices = static_cast<int>((amounts_of(needs)[gpu_resource] + whole_amount - 1) / whole_amount);
}

}  // namespace htcgrid::workflow
