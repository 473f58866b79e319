#include "libhtcgrid/container/runtime.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include "libhtcgrid/base/command.hpp"
#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid::container {
namespace {

bool is_directory(const std::string& path) {
    std::error_code ignored;
    return path.starts_with('/') && fs::is_directory(path, ignored);
}

std::string variable_in(const Environment& environment, const char* name) {
    const auto found = environment.find(name);
    return found == environment.end() ? "" : found->second;
}

/// Makes an image ready for its runtime. Its files in the cache all begin with `stem`.
class Fetcher {
public:
    Fetcher(const LocalImage& runtime, std::string image, const Environment& environment, std::string stem,
            const FetchCallbacks& steps)
        : runtime_{runtime},
          image_{std::move(image)},
          environment_{environment},
          stem_{std::move(stem)},
          steps_{steps} {}

    /// Returns the reference by which the image is run.
    std::string fetch_once() {
        const fs::path record = stem_ + ".ready";
        if (auto known = try_read_file(record)) return std::move(*known);
        const Fd lock = open_file(stem_ + ".lock", O_RDWR | O_CREAT);
        while (::flock(lock.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) steps_.pause();
        if (auto known = try_read_file(record)) return std::move(*known);
        std::string reference =
            runtime_.runtime == ContainerRuntime::podman ? fetch_for_podman() : fetch_for_apptainer();
        replace_file(record, reference);
        return reference;
    }

private:
    bool try_run(std::vector<std::string> arguments) {
        arguments.insert(arguments.begin(), runtime_.program);
        return steps_.run({std::move(arguments), environment_}, stem_ + ".out", stem_ + ".err");
    }

    void run(std::vector<std::string> arguments) {
        if (try_run(std::move(arguments))) return;
        refuse("{} cannot get the image {}: {}", fs::path{runtime_.program}.filename().native(),
               quote(image_), summarize_output(last_lines(stem_ + ".err", 2)));
    }

    std::string fetch_for_apptainer() {
        const std::string source = image_source(image_, runtime_.runtime);
        // An image file is unpacked only on a node that cannot mount it.
        if (is_directory(image_) ||
            (is_image_path(source) && try_run({"exec", source, "/bin/sh", "-c", ":"})))
            return image_;
        const std::string unpacked = stem_ + ".root";
        remove_tree(unpacked);
        run({"--quiet", "build", "--fix-perms", "--sandbox", unpacked, source});
        return unpacked;
    }

    std::string fetch_for_podman() {
        if (is_directory(image_)) {
            run({"info"});  // Podman's first command starts a process that must outlast the task.
            return image_;
        }
        const std::string name =
            image_.starts_with("docker://") ? image_.substr(image_.find('/') + 2) : image_;
        if (is_image_path(image_) || !try_run({"image", "inspect", "--format={{.Id}}", name}))
            run({"pull", "--quiet", image_source(image_, runtime_.runtime)});
        std::string id{trim(last_lines(stem_ + ".out", 1))};
        run({"image", "inspect", "--format={{range .Config.Env}}{{println .}}{{end}}", id});
        fs::rename(stem_ + ".out", stem_ + ".variables");
        return id;
    }

    const LocalImage& runtime_;
    std::string image_;
    const Environment& environment_;
    std::string stem_;
    const FetchCallbacks& steps_;
};

}  // namespace

std::optional<fs::path> find_runtime(const Container& container, std::string_view search_path) {
    for (const std::string& path : {std::string{search_path}, environment_variable("PATH").value_or("")}) {
        for (const std::string& name : runtime_programs(container)) {
            auto found = path.empty() ? std::nullopt : find_program(name, path);
            if (found && found->is_absolute() && ::access(found->c_str(), X_OK) == 0) return found;
        }
    }
    return std::nullopt;
}

PreparedContainer::PreparedContainer(const Container& container, ContainerSetting setting, Invocation program,
                                     const fs::path& cache, const FetchCallbacks& steps)
    : setting_{std::move(setting)} {
    Environment& environment = program.environment;
    const auto runtime = find_runtime(container, variable_in(environment, "PATH"));
    if (!runtime)
        refuse("{} has {} on the PATH, so its container cannot run", host_name(),
               describe_missing_runtime(container), Remedy{"load one in the site's setup"});
    image_ = {runtime->filename() == "podman" ? ContainerRuntime::podman : ContainerRuntime::apptainer,
              *runtime};
    // These directories of the submitter's need not exist on this node.
    for (const char* const name : {"XDG_RUNTIME_DIR", "TMPDIR"}) {
        if (!is_directory(variable_in(environment, name))) environment.erase(name);
    }
    setting_.name = "htcgrid-" + random_token();
    setting_.mounts = container.mounts;
    if (const std::string home = variable_in(environment, "HOME"); is_directory(home)) setting_.home = home;
    for (const std::string& path : {std::string{"/tmp"}, std::string{"/var/tmp"}, std::string{"/dev/shm"},
                                    variable_in(environment, "TMPDIR"), cache.native()}) {
        if (is_directory(path)) setting_.shared_directories.push_back(path);
    }

    const std::string image = container.image.starts_with("~/")
                                  ? working_account().home + container.image.substr(1)
                                  : container.image;
    if (is_image_path(image) && ::access(image.c_str(), R_OK) != 0) fail_on_file("read the image", image);
    // A file that has been built anew is another image.
    const std::size_t slash = image.find('/');
    const std::string stamp = slash == std::string::npos ? "" : file_stamp(image.substr(slash));
    const std::string stem =
        cache / ("image-" + sha256(fmt::format("{} {} {} {}", image_.program, setting_.home, image, stamp)));
    image_.reference = Fetcher{image_, image, environment, stem, steps}.fetch_once();
    const std::string variables = try_read_file(stem + ".variables").value_or("");
    const std::vector<std::string_view> entries = split(variables, '\n');
    image_.variables = parse_environment({entries.begin(), entries.end()});
    invocation_ = in_container(image_, setting_, std::move(program));
}

void PreparedContainer::remove() const {
    std::vector<std::string> words = removal_command(image_, setting_);
    if (words.empty()) return;
    static_cast<void>(run_command({.words = std::move(words),
                                   .environment = entries_of(invocation_.environment),
                                   .timeout = std::chrono::seconds{20}}));
}

Environment parse_environment(const std::vector<std::string>& entries) {
    Environment environment;
    for (const std::string& entry : entries) {
        const std::size_t equals = entry.find('=');
        environment[entry.substr(0, equals)] = entry.substr(equals + 1);
    }
    return environment;
}

std::vector<std::string> entries_of(const Environment& environment) {
    std::vector<std::string> entries;
    entries.reserve(environment.size());
    for (const auto& [name, value] : environment) entries.push_back(fmt::format("{}={}", name, value));
    return entries;
}

}  // namespace htcgrid::container
