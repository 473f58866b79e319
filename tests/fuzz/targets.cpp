#include "tests/fuzz/targets.hpp"

#include <sys/mman.h>

#include <stdexcept>

#include "gram_adapter/arc/messages.hpp"
#include "gram_adapter/arc/session_paths.hpp"
#include "gram_adapter/arc/translate.hpp"
#include "gram_adapter/condor/job_ad.hpp"
#include "gram_adapter/condor/lines.hpp"
#include "gram_adapter/gram5/message_exchange.hpp"
#include "gram_adapter/gram5/tokens.hpp"
#include "gram_adapter/language/rsl_job.hpp"
#include "gram_adapter/language/xml_job.hpp"
#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/encoding.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/json/json.hpp"
#include "libhtcgrid/json/messages.hpp"
#include "libhtcgrid/model/validate.hpp"
#include "server/identity/grid_token.hpp"
#include "workflow/batch/prologue.hpp"
#include "workflow/batch/site_fit.hpp"
#include "workflow/dag/compile.hpp"

namespace htcgrid::fuzz {
namespace {

void require(bool holds, const char* promise) {
    if (!holds) throw std::logic_error{promise};
}

void run_rsl(std::string_view input) {
    namespace rsl = gram::rsl;
    const rsl::RequestOrigin origin{.account = {"ann", "/home/ann", "/scratch", "/usr"},
                                    .job_id = "id",
                                    .base = "/base",
                                    .client_host = "client"};
    const rsl::Attributes attributes = rsl::evaluate(rsl::parse(rsl::with_plain_line_ends(input)), origin);
    attributes.has("restart") ? static_cast<void>(read_live_streams(attributes))
                              : static_cast<void>(read_job(attributes, origin));
}

void run_gram5(std::string_view input) {
    gram5::TokenFilter whole;
    gram5::TokenFilter bytewise;
    std::string records;
    for (const char byte : input) records += bytewise.strip_lengths({&byte, 1});
    require(records == whole.strip_lengths(input), "how the bytes arrive makes no difference");

    // A tilde marks where the client pauses.
    gram5::MessageExchange messages;
    for (const std::string_view piece : split(input, '~')) {
        const auto request = messages.receive(piece);
        if (!request) continue;
        const gram5::Body body = gram5::parse_body(request->message.body);
        const std::string echo = gram5::BodyWriter{}.quoted("echo", body.query).finish();
        require(gram5::parse_body(echo).fields.size() == 2, "a value adds no field");
        messages.answer({echo, body.query == "renew"});
    }
}

void run_gahp(std::string_view input) {
    for (const condor::Words& line : condor::LineReader{}.consume(input)) {
        const auto again = condor::LineReader{}.consume(condor::join_words(line) + "\n");
        require(again.size() == 1 && again.front() == line, "words survive being written");
    }
    // An ad, and then the names that a gateway gives.
    const std::vector<std::string_view> lines = split(input, '\n');
    const condor::ClassAd ad{lines.front()};
    static_cast<void>(condor::read_submission(ad));
    const condor::Destinations destinations{ad};
    for (const std::string_view name : lines) {
        const auto place = destinations.of(std::string{name});
        if (!place) continue;
        const fs::path rest =
            place->path.lexically_normal().lexically_relative(place->user_prefix.lexically_normal());
        require(!rest.empty() && *rest.begin() != "..", "a file stays within what the job has named");
    }
}

/// Submit files come in as its inline descriptions. Loading runs none of their commands.
void run_dag(std::string_view input) {
    const Fd file{::memfd_create("dag", MFD_CLOEXEC)};
    write_all(file.get(), input, "the input");
    workflow::Warnings warnings;
    const workflow::DagOptions options{.directory = "/nonexistent", .allows_missing = true};
    workflow::Dag dag = read_dag(fmt::format("/proc/self/fd/{}", file.get()), options.directory, warnings);
    const std::int64_t nodes = std::ssize(dag.nodes);
    require(std::ssize(compile_dag(std::move(dag), {}, options, warnings).tasks) == nodes,
            "each node is one task");
}

void run_script(std::string_view input) {
    workflow::Warnings warnings;
    workflow::BatchScript script = read_batch_script(plain_text(input), "job.sh", {}, warnings);
    fit_to_sites(script, std::nullopt, warnings);
    static_cast<void>(batch_command(script, "/base"));
}

void run_xml(std::string_view input) {
    const gram::XmlJob job = gram::XmlJob::parse(input, "job.xml");
    for (const xml::Node one : job.jobs()) static_cast<void>(job.read(one));
    const std::string normal = gram::XmlJob::to_text(job.root());
    require(gram::XmlJob::to_text(gram::XmlJob::parse(normal, "again").root()) == normal,
            "its normal form is stable");
}

void check_arc_job(const std::string& description) {
    pugi::xml_document document;
    xml::add_xml(document, description);
    const arc::Activity activity = arc::read_activity(document.document_element());
    for (const arc::ClientInput& input : activity.client_inputs)
        require(stays_inside(input.name), "an input stays within the session");
    for (const std::string& name : activity.kept_outputs)
        require(stays_inside(name), "an output stays within the session");
    require(is_utf8(arc::to_json_text(document.document_element())), "a reply is text");
    validate(arc::translate(activity, "https://localhost/arex/rest/1.0/jobs/id", {}));
}

/// The first byte chooses the parser: a path, a range, a list of jobs, or else a submission.
void run_arc(std::string_view input) {
    const std::string_view rest = input.substr(input.empty() ? 0 : 1);
    if (input.starts_with('p')) {
        const std::string path = arc::normal_session_path(rest).value_or("");
        return require(path.empty() || stays_inside(path), "a path stays within the session");
    }
    if (input.starts_with('r')) {
        constexpr std::int64_t size = 100;
        const arc::ByteRange range = arc::parse_range(rest, size).value_or(arc::ByteRange{});
        return require(range.first >= 0 && range.end <= size, "a range stays within the file");
    }
    if (input.starts_with('j')) return static_cast<void>(arc::read_job_ids(rest));
    for (const arc::Description& description : arc::split_submission(input)) {
        if (const auto* const text = std::get_if<std::string>(&description)) check_arc_job(*text);
    }
}

/// The input is a token, a key set, and also a token's claims before they are encoded.
void run_token(std::string_view input) {
    static_cast<void>(server::has_key(std::string{input}, "key"));
    const std::string claims = replace_all(replace_all(to_base64(input), "+", "-"), "/", "_");
    const std::string text = server::is_grid_token(input) ? std::string{input} : "e30." + claims + ".c2ln";
    const server::GridToken token = server::read_grid_token(text);
    GridSettings settings;
    settings.rules = {auth::MappingRule{.issuer = "https://issuer", .group = "/g*", .account = "ann"}};
    server::check_claims(token, settings, 443, Timestamp{});
    require(token.identity.issuer == "https://issuer", "only a configured issuer passes");
    if (const auth::MappingRule* const rule = auth::find_rule(settings.rules, token.identity))
        static_cast<void>(server::missing_scopes(token, *rule));
}

template <class Request>
Request read_request(std::string_view body) {
    auto request = api::parse_request<Request>(std::string{body});
    require(is_utf8(api::to_json(request)), "what is written is text");
    return request;
}

/// The first byte chooses the route.
void run_json(std::string_view input) {
    const std::string_view body = input.substr(input.empty() ? 0 : 1);
    if (input.starts_with('s')) return validate(read_request<SiteDefinition>(body));
    if (input.starts_with('w')) return static_cast<void>(read_request<api::WaitRequest>(body));
    if (input.starts_with('f')) return static_cast<void>(read_request<api::FileList>(body));
    if (input.starts_with('t')) return static_cast<void>(read_request<api::TicketRequest>(body));
    const auto job = read_request<JobDescription>(body);
    validate(job);
    const std::string text = api::to_json(job);
    require(api::to_json(api::parse_request<JobDescription>(text)) == text, "a job survives being written");
}

}  // namespace

void run(std::string_view target, std::string_view input) {
    try {
        if (target == "rsl") return run_rsl(input);
        if (target == "gram5") return run_gram5(input);
        if (target == "dag") return run_dag(input);
        if (target == "script") return run_script(input);
        if (target == "xml") return run_xml(input);
        if (target == "arc") return run_arc(input);
        if (target == "token") return run_token(input);
        if (target == "json") return run_json(input);
        if (target == "orders") return obey_orders(input);
        require(target == "gahp", "there is such a target");
        run_gahp(input);
    } catch (const Error& error) {
        require(is_utf8(error.what()), "a message is text");
    }
}

}  // namespace htcgrid::fuzz
