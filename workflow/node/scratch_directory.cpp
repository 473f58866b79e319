#include "workflow/node/scratch_directory.hpp"

#include "libhtcgrid/model/condor_syntax.hpp"
#include "libhtcgrid/model/stages.hpp"
#include "libhtcgrid/model/text.hpp"
#include "libhtcgrid/model/validate.hpp"
#include "libhtcgrid/system/process.hpp"
#include "workflow/condor/commands.hpp"
#include "workflow/node/child.hpp"

namespace htcgrid::workflow {
namespace {

/// Returns the stamps of the files directly in the directory, by name.
std::map<std::string, std::string> stamps_in(const fs::path& directory) {
    std::map<std::string, std::string> stamps;
    for (const fs::directory_entry& entry : fs::directory_iterator{directory}) {
        if (std::error_code ignored; entry.is_regular_file(ignored))
            stamps[entry.path().filename()] = file_stamp(entry);
    }
    return stamps;
}

void copy_tree(const fs::path& from, const fs::path& to) {
    std::error_code error;
    fs::create_directories(to.parent_path(), error);
    fs::copy(from, to, fs::copy_options::recursive | fs::copy_options::overwrite_existing, error);
    if (error) fail_on_file("transfer", from, error.value());
    // The copy is backdated, so that a change within the same tick of the clock still shows.
    fs::last_write_time(to, fs::file_time_type::clock::now() - std::chrono::seconds{2}, error);
}

void copy_tree_atomically(const fs::path& from, const fs::path& to) {
    if (!fs::is_directory(from)) return copy_atomically(from, to);
    make_directories(to);
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator{from}) {
        const fs::path target = to / entry.path().lexically_relative(from);
        if (entry.is_directory()) make_directories(target);
        if (entry.is_regular_file()) copy_atomically(entry, target);
    }
}

void download(const std::string& url, const fs::path& directory) {
    wire::Program stager;
    stager.add_arguments(sibling_program(stage_program));
    const fs::path file = directory / percent_decode(file_name_in(url));
    for (const std::string& word :
         stage_arguments({.stage_in = {{url, url_of_path(file)}}, .attempts = 3}, Stage::stage_in))
        stager.add_arguments(word);
    stager.set_directory(directory);
    if (run_child(stager, own_environment()) != 0)
        refuse("cannot fetch {}; its standard error says why", quote(url));
}

}  // namespace

void copy_atomically(const fs::path& from, const fs::path& to) {
    make_directories(to.parent_path());
    std::error_code error;
    if (fs::is_other(to, error)) return;  // Such as /dev/null.
    const fs::path target = fs::is_symlink(to, error) ? fs::weakly_canonical(to) : to;
    const fs::path draft = target.parent_path() / fmt::format(".htcgrid-{}-{}", host_name(), ::getpid());
    fs::create_hard_link(fs::canonical(from), draft, error);
    if (error) fs::copy_file(from, draft, fs::copy_options::overwrite_existing, error);
    if (!error) fs::rename(draft, target, error);
    ::unlink(draft.c_str());
    if (error) fail_on_file("write", to, error.value());
}

ScratchDirectory::ScratchDirectory(const wire::Proc& proc, fs::path root)
    : proc_{proc}, job_directory_{proc.program().directory()}, root_{std::move(root)} {
    remove_tree(root_);
    make_directories(root_);
}

void ScratchDirectory::copy_inputs() {
    for (const std::string& name : proc_.inputs()) copy_input(name);
    if (proc_.transfers_executable()) {
        const fs::path source = proc_.program().arguments(0);
        copy_tree(source, root_ / source.filename());
        fs::permissions(root_ / source.filename(), fs::perms::owner_exec, fs::perm_options::add);
    }
    if (!proc_.lists_outputs()) stamps_ = stamps_in(root_);
}

void ScratchDirectory::copy_input(const std::string& name) const {
    if (is_url(name)) return download(name, root_);
    const fs::path source = condor::without_final_slash(job_directory_ / name);
    if (proc_.keeps_paths() && stays_inside(name))
        return copy_tree(source, condor::without_final_slash(root_ / name));
    copy_tree(source, name.ends_with('/') ? root_ : root_ / source.filename());
}

wire::Program ScratchDirectory::program() const {
    wire::Program program = proc_.program();
    program.set_directory(root_);
    if (proc_.transfers_executable())
        program.set_arguments(0, root_ / fs::path{program.arguments(0)}.filename());
    wire::Variable& variable = *program.add_environment();
    variable.set_name("_CONDOR_SCRATCH_DIR");
    variable.set_value(root_);
    return program;
}

void ScratchDirectory::copy_output(const std::string& listed) const {
    const fs::path path = condor::without_final_slash(listed);
    if (std::error_code ignored; !fs::exists(root_ / path, ignored))
        refuse("it made no file {}", quote(listed));
    fs::path name = listed.ends_with('/') ? fs::path{} : path.filename();
    if (proc_.keeps_paths()) name = path;
    copy_tree_atomically(root_ / path, condor::Remaps{proc_.remaps()}.place(job_directory_, path, name));
}

std::optional<std::string> ScratchDirectory::copy_outputs() const {
    std::vector<std::string> names{proc_.outputs().begin(), proc_.outputs().end()};
    if (!proc_.lists_outputs()) {
        for (const auto& [name, stamp] : stamps_in(root_)) {
            if (const auto before = stamps_.find(name); before == stamps_.end() || before->second != stamp)
                names.push_back(name);
        }
    }
    std::optional<std::string> problem;
    for (const std::string& name : names) {
        try {
            copy_output(name);
        } catch (const std::exception& error) {
            if (!problem) problem = error.what();
        }
    }
    return problem;
}

}  // namespace htcgrid::workflow
