// The modes -submit and -validate.
#include <fcntl.h>

#include "cli/display/terminal.hpp"
#include "cli/submission/job_file.hpp"
#include "cli/ws/options.hpp"
#include "gram_adapter/language/xml_job.hpp"
#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/encoding.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/program.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/base/url.hpp"
#include "libhtcgrid/model/validate.hpp"

namespace htcgrid::cli {
namespace {

using xml::add_element;
using xml::Node;

gram::XmlJob read_job(const WsOptions& options) {
    if (options.job_file.empty() == options.command.empty()) refuse("give either -f JOB.xml or -c PROGRAM");
    if (!options.job_file.empty())
        return gram::XmlJob::parse(read_job_text(options.job_file), printable(options.job_file));
    pugi::xml_document document;
    const Node job = add_element(document, "job");
    for (const std::string& word : options.command) {
        if (xml::text_of(add_element(job, job.first_child().empty() ? "executable" : "argument", word)) !=
            word)
            refuse("XML cannot carry the argument {}", quote(word), Remedy{"use 'htcgrid submit'"});
    }
    return gram::XmlJob::parse(xml::to_text(job), "the command");
}

/// Validates the job, as far as that can be done without knowing the account or the gateway.
void check(const gram::XmlJob& file) {
    const gram::Variables anybody{{"user", "/home/user", "/scratch", "/usr"}, "id"};
    for (const Node job : file.jobs()) validate(gram::translate(file.read(job), anybody, "/"));
}

/// This is checked before submitting, or there could be a job whose endpoint reference is lost.
void check_writable(const std::string& file) {
    if (file.empty()) return;
    const bool is_new = !fs::exists(fs::symlink_status(file));
    static_cast<void>(open_file(file, O_WRONLY | O_CREAT | O_NONBLOCK, 0666));
    if (is_new) fs::remove(file);
}

void write_line(const std::string& file, const std::string& line) {
    write_all(open_file(file, O_WRONLY | O_CREAT | O_TRUNC, 0666).get(), line + "\n", file);
}

std::string submission_id(const WsOptions& options) {
    std::string id = options.submission_id;
    if (!options.id_file.empty()) id = trim(to_utf8(read_file(options.id_file, kibibyte)));
    if (id.empty()) id = "uuid:" + random_uuid();
    if (!options.id_output_file.empty()) write_line(options.id_output_file, id);
    return id;
}

ws::Endpoint choose_factory(const WsOptions& options, const gram::XmlJob& job) {
    if (!options.factory_file.empty())
        return ws::read_endpoint(read_job_text(options.factory_file), printable(options.factory_file));
    std::string contact = options.factory;
    for (const std::string& fallback :
         {job.read(job.root()).factory_address, environment_variable("HTCGRID_URL").value_or(""),
          environment_variable("HTCGRID_HTTPS").value_or(""), std::string{"localhost"}}) {
        if (contact.empty()) contact = fallback;
    }
    // A scheme that is not known has no default port.
    const bool has_scheme = is_url(contact);
    Url url = parse_url(has_scheme ? contact : "bare://" + contact);
    if (url.address.port == 0) url.address.port = default_https_port;
    const std::string default_type = job.is_multi() ? "Multi" : "Fork";
    return {fmt::format("{}://{}", has_scheme ? url.scheme : "https", to_string(url.address)),
            ws::Service::factory, options.factory_type.empty() ? default_type : options.factory_type};
}

void add_extension(Node job, std::string_view name, std::string_view value) {
    Node extensions = xml::element_in(job, "extensions");
    if (extensions.empty()) extensions = add_element(job, "desc:extensions");
    xml::declare(add_element(extensions, fmt::format("htcgrid:{}", name), value), {"htcgrid"});
}

/// The credential is added only to the outer job, since the subjobs of a multijob inherit it.
void add_credential(const WsOptions& options, Node job, const ws::Endpoint& credential) {
    for (const auto& [is_wanted, name] :
         {std::pair{options.delegates_for_job, "desc:jobCredentialEndpoint"},
          std::pair{options.delegates_for_staging, "desc:stagingCredentialEndpoint"}}) {
        if (is_wanted && job.child(name).empty()) ws::add_endpoint(job, name, credential);
    }
    add_extension(job, delegation_extension, credential.key);
}

ws::Endpoint delegate(const WsOptions& options, ws::Client& client, const api::Remote& gateway) {
    if (!gateway.credential)
        refuse("-J and -S need a proxy, and no HTCGRID_TOKEN", Remedy{"make one with grid-proxy-init"});
    ws::Endpoint credential =
        client.delegate(auth::load_credential(gateway.credential->certificate, gateway.credential->key));
    print_progress(options, "Delegating user credentials...Done.");
    return credential;
}

ws::Endpoint create(const WsOptions& options, const gram::XmlJob& job) {
    const ws::Endpoint factory = choose_factory(options, job);
    const api::Remote gateway = api::Remote::from_environment(factory.base_url);
    ws::Client client{gateway};
    std::optional<ws::Endpoint> credential;
    if (options.delegates_for_job || options.delegates_for_staging)
        add_credential(options, job.root(), credential.emplace(delegate(options, client, gateway)));
    if (options.streams) add_extension(job.root(), "streaming", "");
    try {
        const auto in_order = gram::XmlJob::parse(gram::XmlJob::to_text(job.root()), "the job");
        return client.create(factory, gram::XmlJob::to_text(in_order.root()), submission_id(options),
                             options.ends_at);
    } catch (const Error& error) {
        if (credential && error.kind() != ErrorKind::unavailable) client.destroy(*credential);
        throw;
    }
}

}  // namespace

int ws_submit(const WsOptions& options) {
    const gram::XmlJob description = read_job(options);
    check(description);
    for (const std::string& file : {options.output_file, options.stdout_file, options.stderr_file})
        check_writable(file);
    const SignalWaiter signals{SIGINT, SIGTERM, SIGPIPE};
    const ws::Endpoint job = create(options, description);
    print_progress(options, "Submitting job...Done.\nJob ID: uuid:" + job.key);
    if (options.ends_at) print_progress(options, "Termination time: " + format_utc(*options.ends_at));
    if (!options.output_file.empty()) {
        write_line(options.output_file, ws::to_xml(job));
    } else if (options.is_batch) {
        print_line(ws::to_xml(job));
    }
    return options.is_batch ? exit_success : follow(options, job, signals);
}

int ws_validate(const WsOptions& options) {
    check(read_job(options));
    print_progress(
        options, "The job description is valid. Whether a gateway has such queues and nodes is not checked.");
    return exit_success;
}

}  // namespace htcgrid::cli
