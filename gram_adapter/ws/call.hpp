// One SOAP call, as the operations see it.
#pragma once

#include <exception>
#include <functional>
#include <string>
#include <vector>

#include "gram_adapter/ws/protocol.hpp"
#include "gram_adapter/ws/soap.hpp"
#include "gram_adapter/xml/document.hpp"

namespace htcgrid::ws {

/// An Error that is sent as a specific fault element, such as "wsrp:InvalidResourcePropertyQNameFault".
class TypedFault : public Error {
public:
    TypedFault(const char* element, const std::string& message)
        : Error{ErrorKind::invalid, message}, element_{element} {}
    [[nodiscard]] const char* element() const { return element_; }

private:
    const char* element_;
};

struct Call {
    const ProtocolContext& context;
    store::Database& database;
    const HttpRequest& request;
    Service service;
    const Soap& soap;
    const xml::Document& document;
    xml::Node operation;  ///< The element in the SOAP body.

    [[nodiscard]] db::Connection& connection() const { return database.connection(); }
    /// Returns the key of the resource that the header names, or an empty string if it names none.
    [[nodiscard]] std::string key() const;
    /// Throws unless the call came to one of these services.
    void expect(std::initializer_list<Service> services) const;
};

/// The data that gSOAP's context carries to the operations. An exception is stored here, so that it does not
/// pass through gSOAP.
struct DispatchState {
    Call call;
    std::exception_ptr failure{};
};

/// A property may have any number of values, which `add` appends.
struct Property {
    std::string_view name;
    std::function<void(xml::Node parent)> add;
};

/// The view of any resource that the WSRF operations work on.
struct Resource {
    std::string_view document_name;
    std::vector<Property> properties;
    std::function<void()> destroy;  ///< This and `end_at` are empty for a permanent resource.
    std::function<void(std::optional<Timestamp>)> end_at;

    void add_text(std::string_view name, std::string text);
    void add_times(std::optional<Timestamp> ends_at);
};

// In jobs.cpp.
[[nodiscard]] store::GridJob job_of(const Call& call);
[[nodiscard]] Endpoint endpoint_of(const store::GridJob& job, const std::string& base_url);
[[nodiscard]] Resource open_job(const Call& call);

// In factory.cpp.
void create_job(const Call& call, const _job__createManagedJob& request,
                _job__createManagedJobResponse& reply);

// In site_resources.cpp.
/// Throws unless the call names a factory that exists.
[[nodiscard]] std::string factory_kind_of(const Call& call);
[[nodiscard]] Resource open_factory(const Call& call);
[[nodiscard]] Resource open_index(const Call& call);

// In subscriptions.cpp.
inline constexpr const char* simple_dialect = "http://docs.oasis-open.org/wsn/2004/06/TopicExpression/Simple";
void check_topic(xml::Node topic);
void add_topic(xml::Node parent, std::string_view name);
/// Throws unless that consumer may be called. `element` is the same Subscribe as `request`.
[[nodiscard]] store::Consumer consumer_of(const Call& call, const _wsnt__Subscribe& request,
                                          xml::Node element);
[[nodiscard]] store::Subscription subscription_of(const Call& call);
[[nodiscard]] Resource open_subscription(const Call& call);

// In delegation.cpp.
[[nodiscard]] Endpoint take_delegation(const Call& call, const std::string& token);
void refresh_delegation(const Call& call, const std::string& token);
[[nodiscard]] Resource open_delegation_factory(const Call& call);
[[nodiscard]] Resource open_delegation(const Call& call);

// In states.cpp.
xml::Node add_base_fault(xml::Node parent, std::string_view name, std::string_view description,
                         std::optional<Timestamp> at = {});
/// Adds the property faults:fault.
void add_job_fault(xml::Node parent, const Progress& progress);
void add_state_message(xml::Node parent, const Milestone& milestone, const Progress& progress);

}  // namespace htcgrid::ws
