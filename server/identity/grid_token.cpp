#include "server/identity/grid_token.hpp"

#include <nlohmann/json.hpp>

#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/units.hpp"

namespace htcgrid::server {
namespace {

using Claims = nlohmann::json;

constexpr std::array audiences_for_any_service{"https://wlcg.cern.ch/jwt/v1/any", "ANY"};

Claims decode_part(std::string_view part) {
    std::string base64 = replace_all(replace_all(part, "-", "+"), "_", "/");
    base64.resize((base64.size() + 3) / 4 * 4, '=');
    Claims object = Claims::parse(from_base64(base64).value_or(""), nullptr, false);
    if (!object.is_object()) fail(ErrorKind::forbidden, "the token is not a JSON Web Token");
    return object;
}

/// A claim that is a list may also be one string. Anything else counts as absent.
std::vector<std::string> texts_of(const Claims& claims, const char* name) {
    std::vector<std::string> texts;
    const auto claim = claims.find(name);
    if (claim == claims.end() || claim->is_object()) return texts;
    for (const Claims& entry : *claim) {
        if (entry.is_string()) texts.push_back(entry);
    }
    return texts;
}

std::string text_claim(const Claims& claims, const char* name) {
    const auto claim = claims.find(name);
    return claim != claims.end() && claim->is_string() ? claim->get<std::string>() : "";
}

std::string required_claim(const Claims& claims, const char* name) {
    std::string text = text_claim(claims, name);
    if (text.empty() || printable(text) != text || std::ssize(text) > limits::label_bytes)
        fail(ErrorKind::forbidden, "the token lacks a usable claim '{}'", name);
    return text;
}

Timestamp expiry_in(const Claims& claims) {
    constexpr double year_9999 = 253'370'764'800;
    const auto claim = claims.find("exp");
    if (claim == claims.end() || !claim->is_number())
        fail(ErrorKind::forbidden, "the token lacks a usable claim 'exp'");
    return Timestamp{
        std::chrono::seconds{static_cast<std::int64_t>(std::clamp(claim->get<double>(), 0.0, year_9999))}};
}

/// The first is the one that the manual tells users to ask for.
std::vector<std::string> own_audiences(const GridSettings& settings, std::uint16_t port) {
    const std::string address = to_string(Address{settings.host_name, port});
    std::vector<std::string> audiences{"https://" + address, "https://" + address + "/arex", address};
    if (constexpr std::uint16_t usual_port = 443; port == usual_port)
        audiences.push_back("https://" + settings.host_name);
    audiences.insert(audiences.end(), settings.audiences.begin(), settings.audiences.end());
    audiences.insert(audiences.end(), audiences_for_any_service.begin(), audiences_for_any_service.end());
    return audiences;
}

bool is_capability(std::string_view scope) {
    return std::ranges::any_of(std::array{"compute.", "storage.", "condor:", "read:", "write:"},
                               [&](const char* prefix) { return scope.starts_with(prefix); });
}

}  // namespace

GridToken read_grid_token(std::string_view text) {
    if (std::ssize(text) > limits::token_bytes || !is_grid_token(text) || !is_alphanumeric(text, ".-_="))
        fail(ErrorKind::forbidden, "the token is not a JSON Web Token of at most {}",
             format_size(limits::token_bytes));
    const std::vector<std::string_view> parts = split(text, '.');
    const Claims claims = decode_part(parts[1]);
    GridToken token;
    token.key_id = text_claim(decode_part(parts[0]), "kid");
    token.identity.issuer = required_claim(claims, "iss");
    token.identity.subject = required_claim(claims, "sub");
    token.identity.groups = texts_of(claims, "wlcg.groups");
    token.audiences = texts_of(claims, "aud");
    const std::string scopes = text_claim(claims, "scope");
    for (const std::string_view scope : split(scopes, ' ')) token.scopes.emplace_back(scope);
    token.expiry = expiry_in(claims);
    return token;
}

void check_claims(const GridToken& token, const GridSettings& settings, std::uint16_t port, Timestamp now) {
    if (std::ranges::count(settings.rules, token.identity.issuer, &auth::MappingRule::issuer) == 0)
        fail(ErrorKind::forbidden, "the token's issuer {} is not one that this gateway trusts",
             quote(token.identity.issuer));
    if (token.expiry <= now)
        fail(ErrorKind::forbidden, "the token expired at {}", format_utc(token.expiry),
             Remedy{"get a new one"});
    const std::vector<std::string> own = own_audiences(settings, port);
    if (std::ranges::find_first_of(token.audiences, own) != token.audiences.end()) return;
    fail(ErrorKind::forbidden, "the token's audience is {}",
         token.audiences.empty() ? "missing" : quote(token.audiences.front()),
         Remedy{"ask for one with the audience {}", own.front()});
}

std::set<auth::Scope> missing_scopes(const GridToken& token, const auth::MappingRule& rule) {
    // The WLCG's profile lets a group decide only for a token that carries no capability.
    if (!rule.group.empty() && std::ranges::none_of(token.scopes, is_capability)) return {};
    std::set<auth::Scope> missing;
    for (const auth::Scope scope : auth::all_scopes) {
        const std::string_view in_scitokens = scope == auth::Scope::read ? "condor:/READ" : "condor:/WRITE";
        const auto grants = [&](std::string_view given) {
            return given == name_of(scope) || given == in_scitokens;
        };
        if (std::ranges::none_of(token.scopes, grants)) missing.insert(scope);
    }
    return missing;
}

bool has_key(const std::string& key_set, const std::string& key_id) {
    const Claims parsed = Claims::parse(key_set, nullptr, false);
    const auto keys = parsed.find("keys");
    return keys != parsed.end() && std::any_of(keys->begin(), keys->end(), [&](const Claims& key) {
               return key.is_object() && (key_id.empty() || text_claim(key, "kid") == key_id);
           });
}

}  // namespace htcgrid::server
