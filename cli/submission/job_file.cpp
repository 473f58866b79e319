#include "cli/submission/job_file.hpp"

#include <fcntl.h>

#include <functional>

#include "cli/display/terminal.hpp"
#include "gram_adapter/language/rsl_job.hpp"
#include "gram_adapter/language/xml_job.hpp"
#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/encoding.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/files.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/model/task_spec.hpp"
#include "libhtcgrid/model/validate.hpp"

namespace htcgrid::cli {
namespace {

/// Copies each of `members` from `options` to `object`, unless it has its default value in `options`.
template <class Object, class... Members>
void copy_non_defaults(Object& object, const Object& options, Members Object::*... members) {
    const Object defaults;
    ((object.*members = options.*members == defaults.*members ? object.*members : options.*members), ...);
}

/// Returns the content as plain RSL, whatever its encoding and line ends, or nothing if it is not RSL.
std::optional<std::string> as_rsl(const std::string& content, std::string_view path) {
    const std::string text = to_utf8(content);
    const std::string_view start = trim(text).substr(0, 1);
    const bool has_rsl_suffix = lower_case(path).ends_with(".rsl") && start != "<";
    if (!has_rsl_suffix && (start.empty() || start.find_first_of("&+|(") != 0)) return std::nullopt;
    return gram::rsl::with_plain_line_ends(text);
}

class JobFileReader {
public:
    JobFileReader(std::string source, const SubmitOptions& options, const api::AccountInfo& account,
                  const std::string& base)
        : source_{std::move(source)}, options_{options}, account_{account}, base_{base} {}

    JobFile read_xml(std::string_view text) {
        const auto file = gram::XmlJob::parse(text, source_);
        for (const xml::Node element : file.jobs()) {
            add(file.is_multi(), [&](const std::string& job_id) {
                const gram::GramJob asked = file.read(element);
                if (!asked.local_user.empty() && asked.local_user != account_.name)
                    refuse("its localUserId is {}, and you are {}", quote(asked.local_user),
                           quote(account_.name));
                if (asked.joint_start && !options_.dry_run)
                    refuse("it asks for a joint start",
                           Remedy{"submit it with htcgrid-ws, or see 'htcgrid couple'"});
                for (const std::string& name : asked.ignored_extensions)
                    note(fmt::format("htcgrid: the extension {} has no effect here", quote(name)));
                return gram::translate(asked, {account_, job_id}, base_);
            });
        }
        return file_;
    }

    JobFile read_rsl(std::string_view text) {
        if (std::ssize(text) > limits::xml_bytes)
            fail(ErrorKind::too_large, "{} is larger than the limit of {}", source_,
                 format_size(limits::xml_bytes));
        gram::rsl::Spec whole;
        with_source("", [&] { whole = gram::rsl::parse(text); });
        const bool is_multi = whole.symbol == "+";
        if (is_multi && std::ssize(whole.children) > limits::subjobs)
            fail(ErrorKind::too_large, "{} has more requests than the limit of {}", source_,
                 with_commas(limits::subjobs));
        for (const gram::rsl::Spec& request : is_multi ? std::span{whole.children} : std::span{&whole, 1}) {
            add(is_multi, [&](const std::string& job_id) {
                const gram::rsl::RequestOrigin context{account_, job_id, base_};
                const gram::rsl::Job job = read_job(evaluate(without_routing(request), context), context);
                file_.is_dry_run = file_.is_dry_run || job.is_dry_run;
                return job.description;
            });
        }
        return file_;
    }

private:
    void with_source(const std::string& subjob, const std::function<void()>& work) const {
        const std::string place = subjob.empty() ? source_ : fmt::format("{}, subjob {}", source_, subjob);
        try {
            work();
        } catch (const gram::GramError& error) {
            refuse("{}: {} (GRAM error {})", place, error.what(), static_cast<int>(error.code()));
        } catch (const Error& error) {
            throw about(place, error);
        }
    }

    void add(bool is_subjob, const std::function<JobDescription(const std::string& job_id)>& describe) {
        const std::string position = is_subjob ? std::to_string(file_.jobs.size() + 1) : "";
        SubmitOptions options = options_;
        if (is_subjob && !options.job.key.empty()) options.job.key += "." + position;
        with_source(position, [&] {
            // A submission that is repeated with its key must come out the same.
            JobDescription job =
                describe(options.job.key.empty() ? random_uuid() : sha256(options.job.key).substr(0, 32));
            apply_options(job, options);
            validate(job);
            file_.jobs.push_back(std::move(job));
        });
    }

    std::string source_;
    const SubmitOptions& options_;
    const api::AccountInfo& account_;
    const std::string& base_;
    JobFile file_;
};

}  // namespace

void apply_options(JobDescription& job, const SubmitOptions& options) {
    using Job = JobDescription;
    copy_non_defaults(job, options.job, &Job::array, &Job::name, &Job::project, &Job::site, &Job::key,
                      &Job::pin, &Job::priority, &Job::retries, &Job::max_failures, &Job::max_running,
                      &Job::hold, &Job::stdin_path, &Job::stdout_path, &Job::stderr_path,
                      &Job::own_allocation, &Job::race, &Job::architecture, &Job::max_memory, &Job::max_time,
                      &Job::container, &Job::source_paths, &Job::mail);
    if (options.job.warning) job.warning = options.job.warning;
    job.resources = overlay(job.resources, given_resources(options));
    // A script's ranks were for its own number of cores.
    if (options.given.contains("--cpus") && !options.given.contains("--ranks")) job.resources.ranks = 0;
    if (options.job.resources.memory > 0) job.may_exceed_memory = false;
}

std::string read_job_text(const std::string& path) {
    const Fd file = path == "-" ? Fd{::dup(STDIN_FILENO)} : open_file(path, O_RDONLY);
    return read_up_to(file.get(), limits::xml_bytes + 1, path);
}

JobFile read_job_file(const std::string& path, const std::string& content, const SubmitOptions& options,
                      const api::AccountInfo& account, const std::string& base) {
    JobFileReader reader{path == "-" ? "standard input" : printable(path), options, account, base};
    const auto rsl = as_rsl(content, path);
    return rsl ? reader.read_rsl(*rsl) : reader.read_xml(content);
}

}  // namespace htcgrid::cli
