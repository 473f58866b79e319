#include "gram_adapter/language/progress.hpp"
#include "gram_adapter/xml/document.hpp"
#include "gram_adapter/xml/xpath.hpp"
#include "infoprovider/ldif.hpp"
#include "libhtcgrid/auth/grid_map.hpp"
#include "libhtcgrid/auth/signing_policy.hpp"
#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/network.hpp"
#include "libhtcgrid/base/url.hpp"
#include "libhtcgrid/model/stages.hpp"
#include "seg/outbox.hpp"
#include "tests/support.hpp"

using namespace htcgrid;
using namespace std::literals;

namespace {

using Words = std::vector<std::string>;

/// A letter a milestone, in capitals if it is holding: stage-in, pending, active, out, clean-up, done,
/// failed.
std::string letters(const Milestones& milestones) {
    std::string text;
    for (const auto& [phase, is_holding] : milestones)
        text += (is_holding ? "IPAOCDF"sv : "ipaocdf"sv).at(static_cast<std::size_t>(phase));
    return text;
}

constexpr TaskLifecycle waiting{.state = TaskState::waiting};
constexpr TaskLifecycle held{.state = TaskState::held};
constexpr TaskLifecycle done{.state = TaskState::done, .attempts = 1};
constexpr TaskLifecycle failed{.state = TaskState::failed, .attempts = 1};
constexpr TaskLifecycle skipped{.state = TaskState::cancelled};

IpAddress ip(std::string_view text) {
    return parse_network(text).base;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(grid)

BOOST_AUTO_TEST_CASE(a_journey_holds_only_the_states_that_had_work) {
    BOOST_TEST(letters(milestones_of({.own = {.ready = 2}})) == "p");
    BOOST_TEST(letters(milestones_of({.own = {.ready = 1, .done = 1}, .has_run = true})) == "pa");
    BOOST_TEST(letters(milestones_of({waiting, held, waiting, {.held = 1}})) == "i");
    BOOST_TEST(letters(milestones_of({done, held, waiting, {.failed = 1}, true})) == "ipaO");
    BOOST_TEST(letters(milestones_of({done, done, done, {.failed = 1}, true})) == "ipaocd");
    BOOST_TEST(letters(milestones_of({failed, skipped, done, {.cancelled = 1}, false, true})) == "icf");
}

BOOST_AUTO_TEST_CASE(a_job_that_has_failed_does_not_wait_at_a_hold) {
    BOOST_TEST(letters(milestones_of({failed, {}, waiting, {.held = 1}, false, true})) == "if");
    BOOST_TEST(letters(milestones_of({{}, {}, held, {.failed = 1}, false, true})) == "pf");
}

BOOST_AUTO_TEST_CASE(a_multijob_fails_only_once_every_part_has_ended) {
    const Progress broken = failed_with({.description = "broken"});
    const Progress active{{{Phase::pending}, {Phase::active}}};
    const Progress exited{{{Phase::pending}, {Phase::active}, {Phase::done}}, 3};
    BOOST_TEST(letters(combine(std::vector{broken, active}).milestones) == "pa");
    BOOST_TEST(letters(combine(std::vector{exited, broken}).milestones) == "paf");
    BOOST_TEST(letters(combine(std::vector{exited, Progress{{{Phase::stage_in, true}}}}).milestones) == "I");
}

BOOST_AUTO_TEST_CASE(a_host_name_may_begin_like_an_ip_address) {
    for (const std::string host : {"10.0.0.1.example.org", "10.0.0.1x", "10.0.0.1", "node_1"}) {
        const Url url = parse_url("HTTPS://" + host + ":8443/a b?c=/d");
        BOOST_TEST((url.scheme == "https" && url.address == Address{host, 8443} && url.path == "/a%20b"));
        BOOST_TEST((parse_address(host + ":0") == Address{host, 0}));
    }
    BOOST_TEST((parse_url("https://[::ffff:10.0.0.1]").address == Address{"::ffff:10.0.0.1", 443}));
    BOOST_TEST((parse_address(":::9090") == Address{"::", 9090}));
    BOOST_TEST((parse_address("[fe80::1%lo]:80") == Address{"fe80::1%lo", 80}));
    BOOST_TEST(parse_url("gsiftp://ann@host//data").path == "//data");
    BOOST_TEST(file_name_in("https://host/a/b.txt?c=/d#e") == "b.txt");
}

BOOST_AUTO_TEST_CASE(an_address_with_a_bad_port_or_host_is_refused) {
    for (const std::string address : {"host:80x", "host:80:90", "host:65536", ":80", "a b:80"}) {
        BOOST_TEST(!try_parse_address(address).has_value(), address);
        BOOST_TEST(!try_parse_url("https://" + address + "/path").has_value(), address);
    }
    BOOST_TEST(!try_parse_address("host").has_value());
    BOOST_TEST(!try_parse_address("example.org@localhost", 80).has_value());
}

BOOST_AUTO_TEST_CASE(a_file_url_has_any_number_of_slashes_but_no_host) {
    for (const char* const url : {"file:/a b", "file:///a%20b", "file:////a b", "file://localhost/a b"})
        BOOST_TEST(path_of_file_url(url) == "/a b");
    BOOST_TEST(path_of_file_url("file://" + percent_encode("/100%25 #?\xff")) == "/100%25 #?\xff");
    BOOST_TEST(path_of_file_url("file:///100%") == "/100%");
    CHECK_REFUSES(path_of_file_url("file://tmp/a"), "names a host");
    CHECK_REFUSES(path_of_file_url("file:///a%00b"), "NUL");
}

BOOST_AUTO_TEST_CASE(a_grid_mapfile_is_read_as_globus_reads_it) {
    const auth::GridMap map{R"(# people
"/O=Grid/CN=Ann \"A\" Smith" ann, shared  # two accounts
/O=Grid/CN=host/a.example.org  service
"/O=Grid/CN=Unclosed bob
"/O=Grid/CN=Ren\xC3\xA9/Email=r@example.org" rene
"/O=Grid/CN=Nobody"
/O=Grid/CN=Two Words two)"};
    BOOST_TEST(map.accounts_of("/O=Grid/CN=Ann \"A\" Smith") == (Words{"ann", "shared"}));
    BOOST_TEST(map.accounts_of("/O=Grid/CN=host/a.example.org") == Words{"service"});
    BOOST_TEST(map.accounts_of("/O=Grid/CN=René/emailAddress=r@example.org") == Words{"rene"});
    BOOST_TEST(map.accounts_of("/O=Grid/CN=Two").empty());
    BOOST_TEST(map.problems().size() == 3U);
    BOOST_TEST(map.problems().front().starts_with("line 4: "));
}

BOOST_AUTO_TEST_CASE(a_signing_policy_binds_each_ca_to_its_own_names) {
    const std::string policy =
        "# Don't edit\r\n access_id_CA X509 '/C=XX/CN=Root CA'\r\n pos_rights globus CA:sign\r\n"
        " cond_subjects globus '\"/C=XX/O=A [b]/*\"\r\n \"/C=XX/CN=?\"'\r\n"
        "access_id_CA X509 '/C=YY/CN=Other'\npos_rights globus CA:sign\ncond_subjects globus '/C=YY/O=Two "
        "Words/*'";
    BOOST_TEST(auth::policy_allows(policy, "/C=XX/CN=Root CA", "/C=XX/O=a [b]/OU=x/CN=Ann"));
    BOOST_TEST(auth::policy_allows(policy, "/C=XX/CN=Root CA", "/C=XX/CN=Z"));
    BOOST_TEST(auth::policy_allows(policy, "/C=YY/CN=Other", "/C=YY/O=Two Words/CN=Bob"));
    BOOST_TEST(!auth::policy_allows(policy, "/C=XX/CN=Root CA", "/C=XX/CN=ZZ"));
    BOOST_TEST(!auth::policy_allows(policy, "/C=XX/CN=Root CA", "/C=YY/O=Two Words/CN=Bob"));
    BOOST_TEST(!auth::policy_allows(policy, "/C=ZZ/CN=Unlisted", "/C=XX/CN=Z"));
}

BOOST_AUTO_TEST_CASE(a_callback_goes_to_the_asker_or_an_allowed_network) {
    const std::vector candidates{ip("2001:db8::1"), ip("192.0.2.130")};
    BOOST_TEST((choose_callback(candidates, ip("::ffff:192.0.2.130"), {}) == candidates[1]));
    BOOST_TEST((choose_callback(candidates, ip("::1"), std::vector{parse_network("192.0.2.128/25")}) ==
                candidates[1]));
    BOOST_TEST(!choose_callback(candidates, ip("::1"), std::vector{parse_network("192.0.2.0/25")}));
    BOOST_TEST(
        (choose_callback(candidates, ip("::1"), std::vector{parse_network("0.0.0.0/0")}) == candidates[1]));
    for (const char* const bad : {"192.0.2.0/33", "example.org", "192.0.2", "cafe", "::1/"})
        CHECK_REFUSES(parse_network(bad), "is not an address");
}

BOOST_AUTO_TEST_CASE(digests_are_those_of_the_standard_however_the_bytes_are_cut) {
    // The values are the examples of FIPS 180-2.
    BOOST_TEST(sha256("abc") == "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
    Sha256 in_pieces;
    for (int piece = 0; piece < 1000; ++piece) in_pieces.add(std::string(1000, 'a'));
    BOOST_TEST(in_pieces.finish() == "cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0");
    BOOST_TEST(random_token().size() == 32);
}

BOOST_AUTO_TEST_CASE(what_is_sealed_opens_only_unchanged_and_with_its_secret) {
    std::string sealed = seal("one", "proxy");
    BOOST_TEST(unseal("one", sealed).value_or("") == "proxy");
    BOOST_TEST(sealed != seal("one", "proxy"));
    BOOST_TEST(!unseal("two", sealed));
    ++sealed.back();
    BOOST_TEST(!unseal("one", sealed));
}

BOOST_AUTO_TEST_CASE(text_stays_text_in_ldif) {
    info::Ldif ldif;
    ldif.start("Id", "a,b", "o=grid", {});
    ldif.add("Split", "a dn: b").add("Lines", "a\nb");
    BOOST_TEST(ldif.text() == "dn: Id=a\\2Cb,o=grid\nId: a,b\nSplit:: YSBkbjogYg==\nLines:: YQpi\n\n");
}

BOOST_AUTO_TEST_CASE(a_query_gets_our_prefixes_outside_its_literals) {
    const xml::Document scope{R"(<q xmlns:g="http://mds.globus.org/glue/ce/1.1" xmlns:child="urn:other"/>)",
                              "test"};
    BOOST_TEST(xml::with_our_prefixes("//child::g:A[@g:B='g:C']/egg:D", scope.root()) ==
               "//child::ce:A[@ce:B='g:C']/egg:D");
}

BOOST_AUTO_TEST_CASE(dead_peers_with_any_backlog_leave_room_for_a_healthy_one) {
    seg::Outbox outbox;
    std::int64_t id = 0;
    const auto offer = [&](const std::string& peer, int count, int failures) {
        std::vector<store::DueCallback> callbacks(
            count, {.subscription = {.consumer = {.peer = peer}}, .failures = failures});
        for (store::DueCallback& callback : callbacks) callback.subscription.id = store::SubscriptionId{++id};
        for (const store::DueCallback& callback : outbox.those_that_fit(callbacks)) outbox.add({callback});
        return outbox.take();
    };
    const auto first = offer("deaf", 1000, 0);
    BOOST_TEST(first.size() == 8U);
    for (int peer = 0; peer < 100; ++peer) offer(std::to_string(peer), 100, 1);
    BOOST_TEST(offer("healthy", 1, 0).size() == 1U);
    outbox.mark_finished(first.front().callback);
    BOOST_TEST(outbox.take().size() == 1U);
}

BOOST_AUTO_TEST_SUITE_END()
