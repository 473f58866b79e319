#include "tests/fuzz/targets.hpp"

#include <stdexcept>

#include "gram_adapter/condor/job_ad.hpp"
#include "gram_adapter/condor/lines.hpp"
#include "gram_adapter/gram5/dialogue.hpp"
#include "gram_adapter/gram5/tokens.hpp"
#include "gram_adapter/language/rsl_job.hpp"
#include "libhtcgrid/model/text.hpp"

namespace htcgrid::fuzz {
namespace {

void require(bool holds, const char* promise) {
    if (!holds) throw std::logic_error{promise};
}

void run_rsl(std::string_view input) {
    namespace rsl = gram::rsl;
    const rsl::Surroundings around{.account = {"ann", "/home/ann", "/scratch", "/usr"},
                                   .job_id = "id",
                                   .base = "/base",
                                   .client_host = "client"};
    const rsl::Attributes attributes = rsl::evaluate(rsl::parse(rsl::with_plain_line_ends(input)), around);
    attributes.has("restart") ? static_cast<void>(read_live_streams(attributes))
                              : static_cast<void>(read_job(attributes, around));
}

void run_gram5(std::string_view input) {
    gram5::TokenFilter whole;
    gram5::TokenFilter bytewise;
    std::string records;
    for (const char byte : input) records += bytewise.pass({&byte, 1});
    require(records == whole.pass(input), "how the bytes arrive makes no difference");

    // A tilde marks where the client pauses.
    gram5::Dialogue dialogue;
    for (const std::string_view piece : split(input, '~')) {
        const auto request = dialogue.hear(piece);
        if (!request) continue;
        const gram5::Body body = gram5::parse_body(request->message.body);
        const std::string echo = gram5::BodyWriter{}.quoted("echo", body.query).finish();
        require(gram5::parse_body(echo).fields.size() == 2, "a value adds no field");
        dialogue.answer({echo, body.query == "renew"});
    }
}

void run_gahp(std::string_view input) {
    for (const condor::Words& line : condor::LineReader{}.feed(input)) {
        const auto again = condor::LineReader{}.feed(condor::join_words(line) + "\n");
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
            place->path.lexically_normal().lexically_relative(place->own_part.lexically_normal());
        require(!rest.empty() && *rest.begin() != "..", "a file stays within what the job has named");
    }
}

}  // namespace

void run(std::string_view target, std::string_view input) {
    try {
        if (target == "rsl") return run_rsl(input);
        if (target == "gram5") return run_gram5(input);
        require(target == "gahp", "there is such a target");
        run_gahp(input);
    } catch (const Error& error) {
        require(is_utf8(error.what()), "a message is text");
    }
}

}  // namespace htcgrid::fuzz
