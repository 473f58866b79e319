#include "workflow/node/file_transfer.hpp"

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/process.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/url.hpp"
#include "libhtcgrid/formats/condor_syntax.hpp"
#include "libhtcgrid/model/stages.hpp"
#include "libhtcgrid/model/validate.hpp"
#include "workflow/node/child.hpp"

namespace htcgrid::workflow {
namespace {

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
         stage_arguments({.inputs = {{url, url_of_path(file)}}, .attempts = 3}, Stage::stage_in))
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

FileTransfer::FileTransfer(const wire::Proc& proc, fs::path root)
    : proc_{proc}, job_directory_{proc.program().directory()}, directory_{std::move(root)} {}

void FileTransfer::copy_in(const fs::path& from, const fs::path& name) const {
    if (const std::error_code error = directory_.copy_in(from, name))
        fail_on_file("transfer", from, error.value());
}

void FileTransfer::copy_inputs() {
    for (const std::string& name : proc_.inputs()) copy_input(name);
    if (proc_.transfers_executable()) {
        const fs::path source = proc_.program().arguments(0);
        copy_in(source, source.filename());
        fs::permissions(root() / source.filename(), fs::perms::owner_exec, fs::perm_options::add);
    }
    if (!proc_.lists_outputs()) directory_.note_files();
}

void FileTransfer::copy_input(const std::string& name) const {
    if (is_url(name)) return download(name, root());
    const fs::path source = condor::without_final_slash(job_directory_ / name);
    if (proc_.keeps_paths() && stays_inside(name)) return copy_in(source, condor::without_final_slash(name));
    copy_in(source, name.ends_with('/') ? fs::path{} : source.filename());
}

wire::Program FileTransfer::program() const {
    wire::Program program = proc_.program();
    program.set_directory(root());
    if (proc_.transfers_executable())
        program.set_arguments(0, root() / fs::path{program.arguments(0)}.filename());
    wire::Variable& variable = *program.add_environment();
    variable.set_name("_CONDOR_SCRATCH_DIR");
    variable.set_value(root());
    return program;
}

void FileTransfer::copy_output(const std::string& listed) const {
    const fs::path path = condor::without_final_slash(listed);
    if (std::error_code ignored; !fs::exists(root() / path, ignored))
        refuse("it made no file {}", quote(listed));
    fs::path name = listed.ends_with('/') ? fs::path{} : path.filename();
    if (proc_.keeps_paths()) name = path;
    copy_tree_atomically(root() / path, condor::Remaps{proc_.remaps()}.place(job_directory_, path, name));
}

std::optional<std::string> FileTransfer::copy_outputs() const {
    std::vector<std::string> names{proc_.outputs().begin(), proc_.outputs().end()};
    if (!proc_.lists_outputs()) names = directory_.with_new_files(std::move(names));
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
