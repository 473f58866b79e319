#include "gram_adapter/xml/xpath.hpp"

#include <fcntl.h>
#include <sys/time.h>
#include <sys/wait.h>

#include <array>
#include <cctype>

#include "gram_adapter/xml/namespaces.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/files.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/process.hpp"
#include "libhtcgrid/base/units.hpp"

namespace htcgrid::xml {
namespace {

constexpr char end_mark = '\0';

bool is_in_name(char character) {
    return std::isalnum(static_cast<unsigned char>(character)) != 0 || character == '_' || character == '-' ||
           character == '.';
}

std::string value_element(std::string_view text) {
    pugi::xml_document document;
    return to_text(add_element(document, "htcgrid:value", text));
}

/// An element from a foreign namespace needs the declarations of its ancestors.
std::string with_declarations(Node element) {
    pugi::xml_document document;
    Node copy = document.append_copy(element);
    for (const auto& [name, uri] : declarations_at(element)) {
        if (!copy.attribute(name.c_str()) && uri != uri_for(local_name(name)))
            copy.append_attribute(name.c_str()) = uri.c_str();
    }
    return to_text(copy);
}

std::string result_of(const pugi::xpath_query& query, Node document) {
    if (query.return_type() != pugi::xpath_type_node_set)
        return value_element(query.evaluate_string(document));
    pugi::xpath_node_set found = query.evaluate_node_set(document);
    found.sort();
    std::string text;
    for (const pugi::xpath_node& one : found) {
        const Node node = one.node() == document ? document.first_child() : one.node();
        text += node.type() == pugi::node_element
                    ? with_declarations(node)
                    : value_element(node.empty() ? one.attribute().value() : node.value());
    }
    return text.empty() ? "<htcgrid:noMatch/>" : text;
}

/// This runs in the child of a threaded process, so it may take no lock but malloc's, which glibc makes safe.
[[noreturn]] void answer_and_exit(const pugi::xpath_query& query, Node document, int out) noexcept {
    ::dup2(out, STDOUT_FILENO);
    close_descriptors_from(STDERR_FILENO);
    const itimerval budget{.it_value = {.tv_usec = Duration{limits::xpath_time}.count()}};
    ::setitimer(ITIMER_PROF, &budget, nullptr);
    ::_exit(try_write(STDOUT_FILENO, result_of(query, document) + end_mark) ? 0 : 1);
}

}  // namespace

std::string with_our_prefixes(std::string_view query, Node scope) {
    std::map<std::string, std::string> declarations = declarations_at(scope);
    declarations.emplace("xmlns:glue", uri_for("ce"));  // MDS4 uses this prefix.
    std::string text;
    while (!query.empty()) {
        std::size_t size = 1;
        if (query.front() == '"' || query.front() == '\'')
            size = std::min(query.find(query.front(), 1), query.size() - 1) + 1;
        while (is_in_name(query.front()) && size < query.size() && is_in_name(query[size])) ++size;
        std::string_view token = query.substr(0, size);
        query.remove_prefix(size);
        const bool is_prefix = query.starts_with(':') && !query.starts_with("::");
        const auto declared =
            is_prefix ? declarations.find("xmlns:" + std::string{token}) : declarations.end();
        if (declared != declarations.end() && !prefix_for(declared->second).empty())
            token = prefix_for(declared->second);
        text += token;
    }
    return text;
}

std::string evaluate(const std::string& query, Node document) {
    if (std::ssize(query) > limits::xpath_bytes)
        fail(ErrorKind::too_large, "the query is longer than the limit of {}",
             format_size(limits::xpath_bytes));
    std::optional<pugi::xpath_query> compiled;
    try {
        compiled.emplace(query.c_str());
    } catch (const pugi::xpath_exception& error) {
        refuse("the query is not XPath 1.0: {}", error.what());
    }
    // A short query can run for years, and pugixml cannot be interrupted, so it runs in a child process.
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0)
        fail(ErrorKind::unavailable, "cannot run a query: {}", error_text());
    Fd answer{ends[0]};
    Fd childs_end{ends[1]};
    const pid_t child = ::fork();
    if (child < 0) fail(ErrorKind::unavailable, "cannot run a query: {}", error_text());
    if (child == 0) answer_and_exit(*compiled, document, childs_end.get());
    childs_end = {};
    std::string result = read_up_to(answer.get(), 2 * limits::xml_bytes, "the query's answer");
    answer = {};
    ::waitpid(child, nullptr, 0);
    if (!result.ends_with(end_mark)) {
        fail(ErrorKind::too_large, "the query takes more than the limit of {}, or finds more than {}",
             format_duration(limits::xpath_time), format_size(2 * limits::xml_bytes));
    }
    result.pop_back();
    return result;
}

}  // namespace htcgrid::xml
