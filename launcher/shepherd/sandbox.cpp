#include "launcher/shepherd/sandbox.hpp"

#include <algorithm>

#include "launcher/shepherd/layout.hpp"
#include "libhtcgrid/model/fail.hpp"
#include "libhtcgrid/model/limits.hpp"
#include "libhtcgrid/model/text.hpp"
#include "libhtcgrid/model/units.hpp"

namespace htcgrid::node {

Sandbox::Sandbox(fs::path scratch, const AttemptKey& attempt)
    : scratch_{std::move(scratch)}, attempt_{attempt}, root_{sandbox_of(scratch_, attempt)} {
    make_private_directory(root_);
}

void Sandbox::place(const google::protobuf::RepeatedPtrField<wire::InputFile>& inputs) const {
    for (const wire::InputFile& input : inputs) {
        const fs::path path = root_ / input.name();
        make_directories(path.parent_path());
        std::error_code error;
        fs::copy_file(cached_file(scratch_, input.digest()), path, fs::copy_options::overwrite_existing,
                      error);
        if (!error) fs::permissions(path, fs::perms(input.executable() ? 0755 : 0644), error);
        // The file is backdated, so that a change within the same tick of the clock still shows.
        if (!error)
            fs::last_write_time(path, fs::file_time_type::clock::now() - std::chrono::seconds{2}, error);
        if (error) fail_on_file("place the input", input.name(), error.value());
    }
}

void Sandbox::prepare_for(std::span<const std::string> outputs) const {
    for (const std::string& output : outputs) make_directories((root_ / output).parent_path());
}

Sandbox::Stamps Sandbox::stamps() const {
    Stamps all;
    std::error_code ignored;
    for (const fs::directory_entry& entry : fs::directory_iterator{root_, ignored}) {
        if (entry.is_regular_file(ignored)) all[entry.path().filename()] = file_stamp(entry);
    }
    return all;
}

std::vector<std::string> Sandbox::with_changed(std::vector<std::string> names, const Stamps& before) const {
    Stamps changed;
    std::ranges::set_difference(stamps(), before, std::inserter(changed, changed.end()));
    for (const std::string& name : names) changed.erase(name);
    for (const auto& [name, stamp] : changed) names.push_back(name);
    return names;
}

void Sandbox::collect_file(const fs::path& name, wire::Result& result) const {
    if (result.files_size() >= limits::files_per_task) {
        refuse("it made more than the limit of {} output files; pack them with tar",
               with_commas(limits::files_per_task));
    }
    const fs::path path = root_ / name;
    const auto size = static_cast<std::int64_t>(fs::file_size(path));
    if (size > limits::file_bytes) {
        refuse("{} is larger than the limit of {}", quote(name.native()), format_size(limits::file_bytes));
    }
    const int output_number = first_file_output + result.files_size();
    const fs::path outgoing = outgoing_file(scratch_, attempt_, output_number);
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

void Sandbox::collect_one(const std::string& name, wire::Result& result) const {
    try {
        const fs::path path = root_ / name;
        if (!fs::exists(path)) refuse("it made no file {}", quote(name));
        if (!fs::is_directory(path)) return collect_file(name, result);
        for (const auto& entry : fs::recursive_directory_iterator{path}) {
            if (entry.is_regular_file()) collect_file(entry.path().lexically_relative(root_), result);
        }
    } catch (const fs::filesystem_error& error) {
        fail_on_file("collect", name, error.code().value());
    }
}

std::optional<std::string> Sandbox::collect(std::span<const std::string> outputs,
                                            wire::Result& result) const {
    std::optional<std::string> problem;
    for (const std::string& name : outputs) {
        try {
            collect_one(name, result);
        } catch (const Error& error) {
            if (!problem) problem = error.what();
        }
    }
    return problem;
}

}  // namespace htcgrid::node
