#include "workflow/batch/script.hpp"

#include <algorithm>
#include <array>
#include <cctype>

#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/model/resource_set.hpp"
#include "workflow/batch/directives.hpp"

namespace htcgrid::workflow {
namespace {

struct DirectiveLine {
    Dialect dialect = Dialect::none;
    std::string_view rest;
};

DirectiveLine directive_in(std::string_view line) {
    constexpr auto marks = std::to_array<std::pair<std::string_view, Dialect>>(
        {{"#sbatch", Dialect::slurm}, {"#pbs", Dialect::pbs}, {"#$", Dialect::grid_engine}});
    for (const auto& [mark, dialect] : marks) {
        if (lower_case(line.substr(0, mark.size())) != mark) continue;
        if (const std::string_view rest = trim(line.substr(mark.size())); rest.starts_with('-'))
            return {dialect, rest};
    }
    return {};
}

/// Splits the text into words as a shell would, up to a comment.
std::vector<std::string> shell_words(std::string_view text) {
    std::vector<std::string> words;
    char open_quote = 0;
    bool is_within_word = false;
    for (const char letter : text) {
        if (open_quote == 0 && (letter == ' ' || letter == '\t')) {
            is_within_word = false;
            continue;
        }
        if (letter == '#' && !is_within_word) break;
        if (!std::exchange(is_within_word, true)) words.emplace_back();
        if (open_quote == 0 ? letter == '"' || letter == '\'' : letter == open_quote) {
            open_quote = open_quote == 0 ? letter : '\0';
        } else {
            words.back() += letter;
        }
    }
    if (open_quote != 0) refuse("a quote is never closed");
    return words;
}

std::vector<Directive> directives_in(const DirectiveLine& directive_line) {
    std::vector<Directive> directives;
    for (const std::string& word : shell_words(directive_line.rest)) {
        if (!directives.empty() && (word.size() < 2 || !word.starts_with('-') ||
                                    std::isdigit(static_cast<unsigned char>(word[1])) != 0)) {
            directives.back().values.push_back(word);
            continue;
        }
        const bool is_long = word.starts_with("--");
        const std::size_t short_size = directive_line.dialect == Dialect::grid_engine ? word.size() : 2;
        const std::size_t end = is_long ? word.find('=') : short_size;
        directives.push_back({word.substr(0, end)});
        if (end < word.size()) directives.back().values.push_back(word.substr(is_long ? end + 1 : end));
    }
    return directives;
}

/// Refuses an option without which the script would behave differently, so that a warning is not enough.
void refuse_if_essential(Dialect dialect, std::string_view unused) {
    struct Essential {
        Dialect dialect;
        std::string_view option;
        std::string_view remedy;
    };
    constexpr std::string_view release_later = "submit with --hold, and release the job at that time";
    constexpr std::string_view dry_run = "use --dry-run";
    constexpr std::string_view copy_files = "copy the files in the script";
    constexpr auto essentials = std::to_array<Essential>({
        {Dialect::slurm, "--begin", release_later},
        {Dialect::slurm, "--container", "start the container from the script"},
        {Dialect::slurm, "--export-file", "use --export"},
        {Dialect::slurm, "--test-only", dry_run},
        {Dialect::pbs, "-a", release_later},
        {Dialect::pbs, "-F", "give the arguments after --"},
        {Dialect::pbs, "-w", "use -d"},
        {Dialect::pbs, "-W stagein", copy_files},
        {Dialect::pbs, "-W stageout", copy_files},
        {Dialect::grid_engine, "-@", "put that file's options in the script"},
        {Dialect::grid_engine, "-a", release_later},
        {Dialect::grid_engine, "-verify", dry_run},
    });
    for (const Essential& essential : essentials) {
        if (essential.dialect == dialect && essential.option == unused)
            refuse("it cannot be honoured: {}", essential.remedy);
    }
}

void execute(const DirectiveLine& directive_line, const SourceLocation& location, BatchScript& script,
             Warnings& warnings) {
    constexpr std::array readers{read_slurm, read_pbs, read_grid_engine};
    const auto read = readers.at(static_cast<std::size_t>(directive_line.dialect) - 1);
    for (const Directive& directive : directives_in(directive_line)) {
        try {
            for (const std::string& unused : read(directive, script)) {
                refuse_if_essential(directive_line.dialect, unused);
                warnings.add(location, printable(unused) + " has no effect here");
            }
        } catch (const Error& error) {
            throw about(printable(directive.option), error);
        }
    }
}

bool runs_any_of(std::string_view text, std::initializer_list<std::string_view> programs) {
    for (LineReader lines{text}; const auto line = lines.next();) {
        for (std::string_view rest = line->text; !rest.empty();) {
            const std::string_view word = split(take_word(rest), '/').back();
            if (std::ranges::count(programs, word.substr(0, word.find('.'))) > 0) return true;
        }
    }
    return false;
}

void derive_resources(BatchScript& script, std::string_view text) {
    Resources& needs = script.job.resources;
    if (script.ranks_per_node > 0 && needs.nodes == 1)
        needs.nodes = (script.ranks - 1) / script.ranks_per_node + 1;
    const std::int64_t ranks_per_node =
        script.ranks_per_node > 0 ? script.ranks_per_node : (script.ranks - 1) / needs.nodes + 1;
    script.ranks = static_cast<int>(std::min<std::int64_t>(ranks_per_node * needs.nodes, limits::nodes));
    needs.cpus =
        static_cast<int>(std::min<std::int64_t>(ranks_per_node * script.cpus_per_rank, limits::nodes));
    if (script.ranks > 1 && script.cpus_per_rank > 1 && needs.cpus % script.cpus_per_rank == 0)
        needs.ranks = needs.cpus / script.cpus_per_rank;
    if (script.devices_per_rank > 0) {
        Amounts amounts;
        amounts.set(gpu_resource,
                    std::min<Amount>(script.devices_per_rank * ranks_per_node, limits::nodes) * whole_amount);
        set_amounts(needs, amounts);
    }
    if (needs.memory == 0)
        needs.memory = std::min(script.memory_per_cpu, limits::node_memory / needs.cpus) * needs.cpus;
    script.uses_srun = runs_any_of(text, {"srun"});
    script.job.own_allocation =
        needs.nodes > 1 || (script.ranks > 1 && runs_any_of(text, {"srun", "mpirun", "mpiexec"}));
    if (needs.nodes > 1) needs.mode = NodeMode::co;
}

std::vector<std::string> interpreter_of(std::string_view text) {
    std::string_view line = split(trim(text), '\n').front();
    if (!line.starts_with("#!")) return {"/bin/bash"};
    line.remove_prefix(2);
    std::vector<std::string> words{std::string{take_word(line)}};
    if (!line.empty()) words.emplace_back(line);
    return words;
}

}  // namespace

bool has_directives(std::string_view text) {
    return std::ranges::any_of(
        split(text, '\n'), [](std::string_view line) { return directive_in(line).dialect != Dialect::none; });
}

BatchScript read_batch_script(std::string_view text, const std::string& file, Warnings& warnings) {
    BatchScript script{.job = {.name = printable(fs::path{file}.filename().native().substr(0, 60))},
                       .interpreter = interpreter_of(text)};
    bool has_commands = false;
    SourceLocation location{file};
    for (const std::string_view line : split(text, '\n')) {
        ++location.line;
        const DirectiveLine directive_line = directive_in(line);
        has_commands = has_commands || (!trim(line).empty() && !trim(line).starts_with('#'));
        if (directive_line.dialect == Dialect::none) continue;
        if (has_commands && directive_line.dialect != Dialect::grid_engine) {
            warnings.add(location, "a directive after the first command has no effect, here as there");
        } else if (script.dialect != Dialect::none && directive_line.dialect != script.dialect) {
            warnings.add(location, "the directives of a second scheduler have no effect");
        } else {
            script.dialect = directive_line.dialect;
            with_location(location, [&] { execute(directive_line, location, script, warnings); });
        }
    }
    derive_resources(script, text);
    if (script.uses_srun && !script.job.own_allocation)
        warnings.add({file},
                     "its tasks share allocations, where srun has no place: run the program without it");
    script.reads_pbs_nodes = text.find("PBS_NODEFILE") != std::string_view::npos;
    script.reads_grid_engine_hosts = text.find("PE_HOSTFILE") != std::string_view::npos;
    for (std::string& name : script.after_names) {
        if (name.empty()) name = script.job.name;
    }
    return script;
}

}  // namespace htcgrid::workflow
