// A policy is a list of words, some quoted:
//
//   access_id_CA   X509    '/O=Grid/CN=Some CA'
//   pos_rights     globus  CA:sign
//   cond_subjects  globus  '"/O=Grid/*" "/O=Other/CN=?"'
#include "libhtcgrid/auth/signing_policy.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <string>
#include <vector>

#include "libhtcgrid/auth/x509.hpp"
#include "libhtcgrid/base/encoding.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid::auth {
namespace {

std::vector<std::string_view> words_of(std::string_view text, char quotation_mark) {
    std::vector<std::string_view> words;
    while (!(text = trim(text)).empty()) {
        const bool is_quoted = text.front() == quotation_mark;
        const bool is_comment = text.front() == '#';
        if (is_quoted) text.remove_prefix(1);
        const std::string_view ends = is_comment ? "\r\n" : " \t\r\n";
        const std::size_t end =
            std::min(is_quoted ? text.find(quotation_mark) : text.find_first_of(ends), text.size());
        if (!is_comment) words.push_back(text.substr(0, end));
        text.remove_prefix(std::min(end + 1, text.size()));
    }
    return words;
}

bool matches(std::string_view pattern, const std::string& subject) {
    // Only * and ? are special here.
    const std::string glob = replace_all(comparable_name(unescape_name(pattern)), "[", "[[]");
    return ::fnmatch(glob.c_str(), subject.c_str(), FNM_NOESCAPE) == 0;
}

}  // namespace

bool policy_allows(std::string_view policy, std::string_view issuer, std::string_view subject) {
    const std::string text = to_utf8(policy);
    const std::vector<std::string_view> words = words_of(text, '\'');
    const auto covers_subject = [name = comparable_name(subject)](std::string_view pattern) {
        return matches(pattern, name);
    };
    bool is_about_issuer = false;
    bool may_sign = false;
    for (std::size_t at = 0; at + 2 < words.size(); at += 3) {
        const std::string keyword = lower_case(words[at]);
        const std::string_view value = words[at + 2];
        if (keyword == "access_id_ca") {
            is_about_issuer = comparable_name(unescape_name(value)) == comparable_name(issuer);
            may_sign = false;
        } else if (keyword == "pos_rights") {
            may_sign = lower_case(value) == "ca:sign";
        } else if (keyword == "cond_subjects" && is_about_issuer && may_sign) {
            const bool is_list = trim(value).starts_with('"');
            if (is_list ? std::ranges::any_of(words_of(value, '"'), covers_subject) : covers_subject(value))
                return true;
        }
    }
    return false;
}

}  // namespace htcgrid::auth
