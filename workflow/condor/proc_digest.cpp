#include "workflow/condor/proc_digest.hpp"

#include <algorithm>

#include "libhtcgrid/model/interpreters.hpp"
#include "libhtcgrid/model/shell_words.hpp"
#include "libhtcgrid/model/validate.hpp"

namespace htcgrid::workflow {

void add_proc(FieldDigest& digest, const wire::Proc& proc) {
    const wire::Program& program = proc.program();
    for (const auto* const list : {&program.arguments(), &proc.inputs(), &proc.outputs()}) {
        digest.add(list->size());
        for (const std::string& text : *list) digest.add(text);
    }
    digest.add(program.directory()).add(program.stdin_path()).add(program.stdout_path());
    digest.add(program.stderr_path()).add(proc.remaps());
    if (!proc.container_image().empty()) digest.add(proc.container_image());
}

std::vector<FoundSource> sources_of(const wire::Proc& proc, const Environment& environment,
                                    SourceFinder& finder) {
    const wire::Program& program = proc.program();
    std::string_view search_path =
        program.inherits_environment() ? search_path_in(environment) : default_search_path;
    for (const wire::Variable& variable : program.environment()) {
        if (variable.name() == "PATH") search_path = variable.value();
    }
    const std::vector<std::string> words{program.arguments().begin(), program.arguments().end()};
    const fs::path directory = program.directory();
    std::vector<FoundSource> files = finder.in_command(words, directory, search_path);
    for (FoundSource& file : files) {
        if (file.name.starts_with('/')) continue;
        // A script that is transferred arrives under its base name.
        const auto input = std::ranges::find_if(proc.inputs(), [&](const std::string& name) {
            return fs::path{name}.filename() == fs::path{file.name}.lexically_normal();
        });
        if (input != proc.inputs().end()) file = finder.file(*input, directory / *input);
    }
    if (!program.stdin_path().empty() && runs_its_input(words))
        files.push_back(finder.file(program.stdin_path(), program.stdin_path()));
    return without_system_programs(std::move(files));
}

std::vector<FoundSource> without_system_programs(std::vector<FoundSource> files) {
    std::erase_if(files, [](const FoundSource& file) {
        return is_listed(file.path.parent_path().native(), "/bin /sbin /usr/bin /usr/sbin");
    });
    return files;
}

}  // namespace htcgrid::workflow
