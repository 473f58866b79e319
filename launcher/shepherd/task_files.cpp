#include "launcher/shepherd/task_files.hpp"

#include "launcher/shepherd/scratch_paths.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"

namespace htcgrid::node {
namespace {

void collect_file(const fs::path& root, const fs::path& scratch, const fs::path& name, wire::Result& result) {
    if (result.files_size() >= limits::files_per_task) {
        refuse("it made more than the limit of {} output files", with_commas(limits::files_per_task),
               Remedy{"pack them with tar"});
    }
    const fs::path path = root / name;
    const auto size = static_cast<std::int64_t>(fs::file_size(path));
    if (size > limits::file_bytes) {
        refuse("{} is larger than the limit of {}", quote(name.native()), format_size(limits::file_bytes));
    }
    const int output_number = first_file_output + result.files_size();
    const fs::path outgoing = outgoing_file(scratch, key_of(result.attempt()), output_number);
    // A hard link is cheap, but the target of a symbolic link may still change, so that is copied.
    std::error_code cannot_link;
    if (!fs::is_symlink(path)) fs::create_hard_link(path, outgoing, cannot_link);
    if (fs::is_symlink(path) || cannot_link) fs::copy_file(path, outgoing);
    wire::OutputFile& file = *result.add_files();
    file.set_output_number(output_number);
    file.set_name(name.lexically_normal().native());
    file.set_size(size);
    file.set_executable((fs::status(path).permissions() & fs::perms::owner_exec) != fs::perms::none);
}

void collect_one(const fs::path& root, const fs::path& scratch, const std::string& name,
                 wire::Result& result) {
    try {
        const fs::path path = root / name;
        if (!fs::exists(path)) refuse("it made no file {}", quote(name));
        if (!fs::is_directory(path)) return collect_file(root, scratch, name, result);
        for (const auto& entry : fs::recursive_directory_iterator{path}) {
            if (entry.is_regular_file())
                collect_file(root, scratch, entry.path().lexically_relative(root), result);
        }
    } catch (const fs::filesystem_error& error) {
        fail_on_file("collect", name, error.code().value());
    }
}

}  // namespace

void place_inputs(const TemporaryDirectory& directory, const fs::path& scratch,
                  std::span<const InputFile> inputs) {
    for (const InputFile& input : inputs) {
        const std::error_code error = directory.copy_in(cached_file(scratch, input.digest), input.name,
                                                        fs::perms(input.executable ? 0755 : 0644));
        if (error) fail_on_file("place the input", input.name, error.value());
    }
}

std::optional<std::string> collect_outputs(const TemporaryDirectory& directory, const fs::path& scratch,
                                           std::span<const std::string> outputs, wire::Result& result) {
    std::optional<std::string> problem;
    for (const std::string& name : outputs) {
        try {
            collect_one(directory.root(), scratch, name, result);
        } catch (const Error& error) {
            if (!problem) problem = error.what();
        }
    }
    return problem;
}

}  // namespace htcgrid::node
