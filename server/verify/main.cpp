// htcgrid-verify checks signatures for the gateway. It is a program of its own because scitokens-cpp and the
// VOMS library keep state for the whole process, and because they parse what strangers send.
//
//   htcgrid-verify token ISSUER            reads a token on one line, and then the issuer's key set
//   htcgrid-verify voms VOMSDIR CA_DIR     reads a chain in PEM, and prints its roles and when they expire
//
// If a signature is bad, it prints the reason and exits with 1.
#include <scitokens/scitokens.h>
#include <sqlite3.h>
#include <voms/voms_api.h>

#include <ctime>

#include "libhtcgrid/auth/x509.hpp"
#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/helper.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/temporary_directory.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid {
namespace {

int report(int status, std::string_view text) {
    write_all(STDOUT_FILENO, text, "standard output");
    return status;
}

/// Left alone, the library fetches keys itself. It would then trust no grid CA, and miss a new key for ten
/// minutes. Before version 1.0 its cache file is the only way to give it RSA keys.
void write_key_cache(const fs::path& cache_home, const std::string& issuer, std::string_view key_set) {
    make_directories(cache_home / "scitokens");
    const fs::path file = cache_home / "scitokens" / "scitokens_cpp.sqllite";
    const std::string entry =
        fmt::format(R"({{"jwks":{0},"next_update":{1},"expires":{1}}})", key_set, std::time(nullptr) + 3600);
    const Owned<char, sqlite3_free> script{sqlite3_mprintf(
        "pragma synchronous = off; create table keycache (issuer text primary key, keys text); "
        "insert into keycache values (%Q, %Q)",
        issuer.c_str(), entry.c_str())};
    sqlite3* opened = nullptr;
    sqlite3_open(file.c_str(), &opened);
    const Owned<sqlite3, sqlite3_close> database{opened};
    if (sqlite3_exec(opened, script.get(), nullptr, nullptr, nullptr) != SQLITE_OK)
        refuse("cannot write {}: {}", quote(file.native()), sqlite3_errmsg(opened));
}

int verify_token(const std::string& issuer, const std::string& input) {
    const std::string text = input.substr(0, input.find('\n'));
    const TemporaryDirectory cache_home{fs::temp_directory_path() / ("htcgrid-verify-" + random_token())};
    write_key_cache(cache_home.root(), issuer, std::string_view{input}.substr(text.size()));
    ::setenv("XDG_CACHE_HOME", cache_home.root().c_str(),
             1);  // NOLINT(concurrency-mt-unsafe): there is one thread
    const std::array<const char*, 2> issuers{issuer.c_str(), nullptr};
    SciToken token = nullptr;
    char* cause = nullptr;
    const bool is_good = scitoken_deserialize(text.c_str(), &token, issuers.data(), &cause) == 0;
    const Owned<char, std::free> owned_cause{cause};
    if (!is_good) return report(exit_task_failed, cause == nullptr ? "" : cause);
    scitoken_destroy(token);
    return exit_success;
}

void free_stack(STACK_OF(X509) * stack) {
    sk_X509_free(stack);
}

int verify_voms(const std::string& voms_directory, const std::string& ca_directory,
                const std::string& input) {
    const auth::Chain chain = auth::read_chain(input);
    if (chain.empty()) refuse("its input holds no certificate");
    if (!fs::is_directory(voms_directory))
        return report(exit_task_failed,
                      fmt::format("the gateway has no directory {}", quote(voms_directory)));
    const Owned<STACK_OF(X509), free_stack> stack{sk_X509_new_null()};
    for (const auth::Certificate& certificate : chain) sk_X509_push(stack.get(), certificate.get());
    vomsdata found{voms_directory, ca_directory};
    if (!found.Retrieve(chain.front().get(), stack.get(), RECURSE_CHAIN))
        return report(exit_task_failed, found.ErrorMessage());
    std::string lines;
    for (const voms& attributes : found.data) {
        std::tm expiry{};
        ::strptime(attributes.date2.c_str(), "%Y%m%d%H%M%S", &expiry);
        lines += fmt::format("{}\n", ::timegm(&expiry));
        for (const std::string& role : attributes.fqan) lines += printable(role) + "\n";
    }
    return report(exit_success, lines);
}

int verify(const std::vector<std::string>& words) {
    const bool is_token = words.size() == 2 && words[0] == "token";
    if (!is_token && (words.size() != 3 || words[0] != "voms"))
        refuse("this program checks the signatures of grid credentials, and is started by htcgridd");
    const std::string input = read_up_to(STDIN_FILENO, 8 * mebibyte, "standard input");
    return is_token ? verify_token(words[1], input) : verify_voms(words[1], words[2], input);
}

}  // namespace
}  // namespace htcgrid

int main(int argc, char** argv) {
    return htcgrid::run_helper("htcgrid-verify", "Checks the signatures of grid tokens and VOMS attributes.",
                               {argv + 1, argv + argc}, htcgrid::verify, "htcgridd");
}
