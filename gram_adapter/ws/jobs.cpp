// Presents a job as a WSRF resource.
#include "gram_adapter/language/xml_job.hpp"
#include "gram_adapter/ws/call.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/url.hpp"
#include "libhtcgrid/model/stages.hpp"

namespace htcgrid::ws {
namespace {

using xml::add_element;
using xml::Node;

void add_progress(Resource& resource, const Progress& progress) {
    const Milestone& now = progress.milestones.back();
    resource.add_text("types:state", std::string{name_of(now.phase)});
    resource.add_text("types:holding", now.is_holding ? "true" : "false");
    resource.properties.push_back({"types:exitCode", [code = progress.exit_code](Node parent) {
                                       if (code) add_element(parent, "types:exitCode", std::to_string(*code));
                                   }});
    resource.properties.push_back({"faults:fault", [progress](Node parent) {
                                       if (progress.fault) add_job_fault(parent, progress);
                                   }});
    // This property is htcgrid's own. It lets a client that polls see every state.
    resource.properties.push_back({"htcgrid:passedState", [milestones = progress.milestones](Node parent) {
                                       for (const Milestone& passed :
                                            std::span{milestones}.first(milestones.size() - 1))
                                           add_element(parent, "htcgrid:passedState", name_of(passed.phase));
                                   }});
}

/// The property holds the URL at which a GridFTP server on the gateway's host would serve the file.
Property stream_url(const Call& call, const store::GridJob& job, std::string_view name,
                    std::string JobDescription::* path) {
    return {name, [&call, job, name, path](Node parent) {
                if (!job.job) return;
                const auto requested =
                    gram::XmlJob::parse(store::read_description(call.connection(), job.id), "the job");
                gram::GramJob fields = requested.read(requested.root());
                // Any name will do. A subjob may lack one, and inherit its multijob's.
                fields.executable = job.key;
                const api::AccountInfo account = call.context.account(job.owner);
                const JobDescription description = gram::translate(fields, {account, job.key}, account.home);
                if ((description.*path).empty()) return;
                const Address server{call.context.settings->grid.host_name, 2811};
                const fs::path file = fs::path{description.directory} / (description.*path);
                add_element(parent, name,
                            fmt::format("gsiftp://{}{}", to_string(server), percent_encode(file.native())));
            }};
}

}  // namespace

store::GridJob job_of(const Call& call) {
    call.expect({Service::executable_job, Service::multi_job});
    if (call.key().empty())
        fail(ErrorKind::not_found, "the header names no job",
             Remedy{"copy the ResourceID of its endpoint there"});
    return store::find_grid_job(call.connection(), call.request.caller(), call.key(),
                                store::GridProtocol::ws_gram);
}

Endpoint endpoint_of(const store::GridJob& job, const std::string& base_url) {
    return {base_url, job.has_subjobs() ? Service::multi_job : Service::executable_job, job.key};
}

Resource open_job(const Call& call) {
    const store::GridJob job = job_of(call);
    Resource resource{
        .document_name = job.has_subjobs() ? "managedMultiJobResourceProperties"
                                           : "managedExecutableJobResourceProperties",
        .destroy = [&call, job] { store::destroy(call.database, job); },
        .end_at = [&call, id = job.id](
                      std::optional<Timestamp> time) { store::end_grid_job_at(call.database, id, time); }};
    std::vector<Property>& properties = resource.properties;
    add_progress(resource, store::read_progress(call.connection(), {&job, 1}).front());
    resource.add_times(job.ends_at);
    resource.add_text("types:userSubject", job.subject);
    resource.add_text("types:localUserId", job.owner);
    properties.push_back({"desc:serviceLevelAgreement", [&call, id = job.id](Node parent) {
                              xml::add_xml(add_element(parent, "desc:serviceLevelAgreement"),
                                           store::read_description(call.connection(), id));
                          }});
    properties.push_back({"wsnt:Topic", [](Node parent) { add_topic(parent, "wsnt:Topic"); }});
    resource.add_text("wsnt:TopicExpressionDialects", simple_dialect);
    resource.add_text("wsnt:FixedTopicSet", "true");
    resource.add_text("rdv:Capacity", "0");
    resource.add_text("rdv:RegistrantData", "");
    resource.add_text("rdv:RendezvousCompleted", "false");
    properties.push_back({"htcgrid:jobNumber", [ids = job.jobs()](Node parent) {
                              for (const JobId id : ids)
                                  add_element(parent, "htcgrid:jobNumber", std::to_string(number(id)));
                          }});
    if (job.has_subjobs()) {
        properties.push_back({"multi:subJobEndpoint", [&call, subjobs = job.subjobs](Node parent) {
                                  for (const store::GridJob& subjob : subjobs)
                                      add_endpoint(parent, "multi:subJobEndpoint",
                                                   endpoint_of(subjob, call.request.base_url));
                              }});
        return resource;
    }
    properties.push_back(stream_url(call, job, "exec:stdoutURL", &JobDescription::stdout_path));
    properties.push_back(stream_url(call, job, "exec:stderrURL", &JobDescription::stderr_path));
    properties.push_back(
        {"exec:credentialPath", [](Node) {}});  // Each task has a file of its own, on its node.
    return resource;
}

}  // namespace htcgrid::ws
