#include "workflow/dag/directory_copy.hpp"

#include <fcntl.h>

#include <set>

#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/model/validate.hpp"
#include "workflow/condor/tasks.hpp"

namespace htcgrid::workflow {
namespace {

/// It runs in a scratch directory that holds the files. Its arguments are the copy and its empty directories.
constexpr const char* copy_script = R"(set -e; copy=$1; shift
mkdir -p "${copy%/*}"; chmod 700 "${copy%/*}"
find "${copy%/*}" -maxdepth 1 -name '*.finished' -mtime +0 -exec sh -c 'rm -rf "${1%.finished}" "$1"' sh {} \; || true
mkdir -p "$copy"; cp -Rp . "$copy"; cd "$copy"
for directory do mkdir -p -- "$directory"; done)";

void add_to_listing(const fs::path& root, const fs::path& name, DirectoryListing& listing) {
    const std::size_t earlier = listing.files.size() + listing.empty_directories.size();
    for (const fs::directory_entry& entry : fs::directory_iterator{root / name}) {
        const fs::path own = name / entry.path().filename();
        if (entry.path().filename().native().starts_with('.')) continue;
        if (entry.is_directory()) add_to_listing(root, own, listing);
        if (entry.is_regular_file()) {
            listing.files.push_back({.name = own, .executable = ::access(entry.path().c_str(), X_OK) == 0});
            listing.bytes += static_cast<std::int64_t>(entry.file_size());
        }
        if (std::ssize(listing.files) + std::ssize(listing.empty_directories) > limits::files_per_task) {
            fail(ErrorKind::too_large,
                 "{} would be copied to the gateway, and holds more than the limit of {} files",
                 quote(root.native()), with_commas(limits::files_per_task),
                 Remedy{"give the workflow a directory of its own"});
        }
    }
    if (!name.empty() && listing.files.size() + listing.empty_directories.size() == earlier)
        listing.empty_directories.push_back(name);
}

std::string digest_of_copied_file(const fs::path& path) {
    const Fd file = open_file(path, O_RDONLY);
    Sha256 digest;
    for (std::string piece; !(piece = read_up_to(file.get(), mebibyte, path)).empty();) digest.add(piece);
    return digest.finish();
}

}  // namespace

DirectoryListing list_for_copy(const fs::path& directory) {
    DirectoryListing listing;
    try {
        add_to_listing(directory, {}, listing);
    } catch (const fs::filesystem_error& error) {
        fail_on_file("read", error.path1(), error.code().value());
    }
    return listing;
}

bool Relocation::covers(const fs::path& path) const {
    return stays_inside(path.lexically_normal().lexically_relative(original).native());
}

void Relocation::apply(wire::Node& node) const {
    const auto moved = [&](const fs::path& path) -> std::string {
        if (!path.is_absolute() || !covers(path)) return path;
        return (copy / path.lexically_normal().lexically_relative(original)).lexically_normal();
    };
    if (!covers(node.directory()) && node.directory().find("/..") != std::string::npos)
        refuse("its directory {} lies outside {}, which is the only directory that is copied to the gateway",
               quote(node.directory()), quote(original.native()));
    node.set_directory(moved(node.directory()));
    if (node.has_submit_file()) node.set_submit_file(moved(node.submit_file()));
    if (node.has_dag_file()) node.set_dag_file(moved(node.dag_file()));
    if (node.has_pre()) node.mutable_pre()->set_words(0, moved(node.pre().words(0)));
    if (node.has_post()) node.mutable_post()->set_words(0, moved(node.post().words(0)));
    // The node would work out its version from the copy's paths, which differ for each submission.
    node.clear_version();
}

void add_copy_tasks(JobDescription& job, const fs::path& copy, DirectoryListing listing,
                    const fs::path& output_prefix) {
    const auto copying_index = static_cast<TaskIndex>(job.tasks.size() + 1);
    std::set<TaskIndex> with_parents;
    for (const Edge& edge : job.edges) with_parents.insert(edge.child);
    for (TaskIndex index = 1; index < copying_index; ++index) {
        if (index != job.final_task && !with_parents.contains(index))
            job.edges.push_back({copying_index, index});
    }
    wire::DirectoryCopy description;
    description.set_path(copy);
    description.set_output_prefix(output_prefix);
    for (const InputFile& file : listing.files) {
        wire::Variable& sent = *description.add_sent_files();
        sent.set_name(file.name);
        sent.set_value(file.digest);
    }
    TaskSpec& copying = job.tasks.emplace_back();
    copying.name = "(copy files)";
    copying.command = {"/bin/sh", "-c", copy_script, "sh", copy};
    copying.command.insert(copying.command.end(), listing.empty_directories.begin(),
                           listing.empty_directories.end());
    copying.clean_environment = copying.bare_scratch = true;
    copying.inputs = std::move(listing.files);

    if (!job.final_task) {
        job.tasks.emplace_back().name = "(return files)";
        job.final_task = copying_index + 1;
    }
    TaskSpec& last = job.tasks.at(job.final_task.value_or(0) - 1);
    wire::Node node;
    if (last.wrapper && !node.ParseFromString(last.wrapper->input)) refuse("the final node cannot be read");
    description.set_is_only_work(job.final_task > copying_index);
    *node.mutable_directory_copy() = std::move(description);
    last.skip.reset();
    last.wrapper = wrapper_for(node);
}

void gather_changed_files(const wire::DirectoryCopy& copy, const fs::path& destination) {
    std::map<std::string, std::string> sent;
    for (const wire::Variable& file : copy.sent_files()) sent[file.name()] = file.value();
    make_directories(destination);
    std::int64_t count = 0;
    try {
        for (const fs::directory_entry& entry : fs::recursive_directory_iterator{copy.path()}) {
            const fs::path name = entry.path().lexically_relative(copy.path());
            const auto before = sent.find(name);
            if (!entry.is_regular_file() ||
                (before != sent.end() && before->second == digest_of_copied_file(entry)))
                continue;
            // Whatever can fail must fail here, before the copy is marked as finished.
            if (++count > limits::files_per_task)
                refuse("the workflow has made more than the limit of {} files, so they stay in {}",
                       with_commas(limits::files_per_task), quote(copy.path()));
            const fs::path returned = (destination / copy.output_prefix() / name).lexically_normal();
            make_directories(returned.parent_path());
            fs::copy_file(entry, returned);
        }
    } catch (const fs::filesystem_error& error) {
        fail_on_file("return", error.path1().empty() ? fs::path{copy.path()} : error.path1(),
                     error.code().value());
    }
}

void mark_copy_as_finished(const wire::DirectoryCopy& copy) {
    static_cast<void>(open_file(copy.path() + ".finished", O_WRONLY | O_CREAT | O_TRUNC));
}

}  // namespace htcgrid::workflow
