// The functions that gSOAP's dispatcher calls, one for each operation of schemas/ws_gram.gsoap.

#include <fmt/format.h>

#include "gram_adapter/ws/call.hpp"
#include "gram_adapter/xml/namespaces.hpp"
#include "gram_adapter/xml/xpath.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"

namespace htcgrid::ws {
namespace {

constexpr const char* wsrp_unknown_fault = "wsrp:ResourceUnknownFault";
constexpr const char* wsrl_unknown_fault = "wsrl:ResourceUnknownFault";
constexpr const char* wsnt_unknown_fault = "wsnt:ResourceUnknownFault";
constexpr const char* base_fault = "wsbf:BaseFault";

void address_reply(const Call& call, std::string_view element) {
    const SOAP_ENV__Header* const requested = call.soap.get()->header;
    std::string action = action_of(element);
    if (action.ends_with("Request")) action.resize(action.rfind("Request"));
    SOAP_ENV__Header& header =
        call.soap.set_header(fmt::format("{}/role/anonymous", xml::uri_for("wsa")), action + "Response");
    if (requested != nullptr) header.wsa__RelatesTo = requested->wsa__MessageID;
}

/// Each family of operations has its own fault, `unknown_fault`, for a resource that does not exist.
int serve(soap* context, std::string_view element, const char* unknown_fault,
          const std::function<void(const Call&)>& work) {
    DispatchState& state = *static_cast<DispatchState*>(context->user);
    try {
        work(state.call);
        address_reply(state.call, element);
        return SOAP_OK;
    } catch (const Error& error) {
        state.failure = error.kind() == ErrorKind::not_found
                            ? std::make_exception_ptr(TypedFault{unknown_fault, error.what()})
                            : std::current_exception();
    } catch (const std::exception&) {
        state.failure = std::current_exception();
    }
    return SOAP_FAULT;
}

template <class Request>
const Request& required(const Request* request) {
    if (request == nullptr) refuse("the request is nil");
    return *request;
}

Resource open_resource(const Call& call) {
    switch (call.service) {
        case Service::factory: return open_factory(call);
        case Service::subscriptions: return open_subscription(call);
        case Service::delegation_factory: return open_delegation_factory(call);
        case Service::delegation: return open_delegation(call);
        case Service::index: return open_index(call);
        default: return open_job(call);
    }
}

Resource open_destroyable_resource(const Call& call) {
    call.expect({Service::executable_job, Service::multi_job, Service::subscriptions, Service::delegation});
    return open_resource(call);
}

/// gSOAP has given the name our prefix, or the prefix "": if it has no namespace. In that case the local name
/// is enough.
const Property& property_named(const Resource& resource, std::string_view name) {
    const bool is_bare = name.starts_with("\"\":") || name == xml::local_name(name);
    std::vector<std::string_view> names;
    for (const Property& property : resource.properties) {
        if (is_bare ? xml::local_name(property.name) == xml::local_name(name) : property.name == name)
            return property;
        names.push_back(property.name);
    }
    throw TypedFault{"wsrp:InvalidResourcePropertyQNameFault",
                     fmt::format("there is no property {} here; there are {}",
                                 quote(is_bare ? xml::local_name(name) : name), fmt::join(names, ", "))};
}

/// Returns the values in the order of `names`, which the Java client depends on.
char* values_of(const Call& call, const std::vector<char*>& names) {
    constexpr std::size_t max_names = 100;
    if (names.size() > max_names) fail(ErrorKind::too_large, "the limit is {} properties at once", max_names);
    const Resource resource = open_resource(call);
    std::string text;
    for (const char* const requested : names) {
        pugi::xml_document values;
        property_named(resource, trim(requested == nullptr ? "" : requested)).add(values);
        text += xml::to_text(values);
        if (std::ssize(text) > 2 * limits::xml_bytes)
            fail(ErrorKind::too_large, "the properties are larger than the limit of {}",
                 format_size(2 * limits::xml_bytes));
    }
    return text.empty() ? nullptr : call.soap.allocate_xml(text);
}

char* query(const Call& call) {
    constexpr std::string_view xpath_dialect = "http://www.w3.org/TR/1999/REC-xpath-19991116";
    const Resource resource = open_resource(call);
    const xml::Node expression = xml::element_in(call.operation, "QueryExpression");
    if (trim(xml::attribute_of(expression, "Dialect").value_or(std::string{xpath_dialect})) != xpath_dialect)
        throw TypedFault{"wsrp:UnknownQueryExpressionDialectFault",
                         fmt::format("the only dialect is {}", xpath_dialect)};
    pugi::xml_document document;
    // The document is in our namespace, because the original schema demands a fault of every job.
    const xml::Node root = xml::add_element(document, fmt::format("htcgrid:{}", resource.document_name));
    for (const xml::Namespace& known : xml::namespaces) xml::declare(root, {known.prefix});
    for (const Property& property : resource.properties) property.add(root);
    try {
        return call.soap.allocate_xml(
            xml::evaluate(xml::with_our_prefixes(xml::text_of(expression), expression), document));
    } catch (const Error& error) {
        if (error.kind() == ErrorKind::invalid)
            throw TypedFault{"wsrp:InvalidQueryExpressionFault", error.what()};
        if (error.kind() == ErrorKind::too_large)
            throw TypedFault{"wsrp:QueryEvaluationErrorFault", error.what()};
        throw;
    }
}

Endpoint subscribe(const Call& call, const _wsnt__Subscribe& request) {
    const store::GridJob job = job_of(call);
    const auto ends_at = time_of(request.InitialTerminationTime);
    std::string key;
    try {
        const store::Consumer consumer = consumer_of(call, request, call.operation);
        call.database.change(
            [&](store::Ledger& ledger) { key = store::subscribe(ledger, job, consumer, ends_at); });
    } catch (const TypedFault&) {
        throw;
    } catch (const Error& error) {
        if (error.kind() > ErrorKind::forbidden) throw;
        throw TypedFault{"wsnt:SubscribeCreationFailedFault", error.what()};
    }
    store::announce_termination(call.database, ends_at);
    return {call.request.base_url, Service::subscriptions, key};
}

char* current_message(const Call& call) {
    const store::GridJob job = job_of(call);
    check_topic(xml::element_in(call.operation, "Topic"));
    const Progress progress = store::read_progress(call.connection(), {&job, 1}).front();
    pugi::xml_document message;
    add_state_message(message, progress.milestones.back(), progress);
    return call.soap.allocate_xml(xml::to_text(message));
}

}  // namespace
}  // namespace htcgrid::ws

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming,
// readability-inconsistent-declaration-parameter-name): gSOAP's names
using namespace htcgrid;
using namespace htcgrid::ws;

int __job__createManagedJob(soap* context, _job__createManagedJob* request,
                            _job__createManagedJobResponse& reply) {
    return serve(context, "job:createManagedJob", base_fault,
                 [&](const Call& call) { create_job(call, required(request), reply); });
}

int __job__release(soap* context, _job__release*, _job__releaseResponse&) {
    return serve(context, "job:release", wsrp_unknown_fault,
                 [](const Call& call) { store::release(call.database, job_of(call)); });
}

int __job__GetResourceProperty(soap* context, char* name, _wsrp__GetResourcePropertyResponse& reply) {
    return serve(context, "wsrp:GetResourceProperty", wsrp_unknown_fault,
                 [&](const Call& call) { reply.__any = values_of(call, {name}); });
}

int __job__GetMultipleResourceProperties(soap* context, _wsrp__GetMultipleResourceProperties* request,
                                         _wsrp__GetMultipleResourcePropertiesResponse& reply) {
    return serve(context, "wsrp:GetMultipleResourceProperties", wsrp_unknown_fault, [&](const Call& call) {
        reply.__any = values_of(call, required(request).ResourceProperty);
    });
}

int __job__QueryResourceProperties(soap* context, _wsrp__QueryResourceProperties*,
                                   _wsrp__QueryResourcePropertiesResponse& reply) {
    return serve(context, "wsrp:QueryResourceProperties", wsrp_unknown_fault,
                 [&](const Call& call) { reply.__any = query(call); });
}

int __job__Destroy(soap* context, _wsrl__Destroy*, _wsrl__DestroyResponse&) {
    return serve(context, "wsrl:Destroy", wsrl_unknown_fault,
                 [](const Call& call) { open_destroyable_resource(call).destroy(); });
}

int __job__SetTerminationTime(soap* context, _wsrl__SetTerminationTime* request,
                              _wsrl__SetTerminationTimeResponse& reply) {
    return serve(context, "wsrl:SetTerminationTime", wsrl_unknown_fault, [&](const Call& call) {
        const auto time = time_of(required(request).RequestedTerminationTime);
        open_destroyable_resource(call).end_at(time);
        reply.NewTerminationTime = call.soap.allocate(time);
        reply.CurrentTime = std::time(nullptr);
    });
}

int __job__Subscribe(soap* context, _wsnt__Subscribe* request, _wsnt__SubscribeResponse& reply) {
    return serve(context, "wsnt:Subscribe", wsnt_unknown_fault, [&](const Call& call) {
        reply.SubscriptionReference = *call.soap.allocate(subscribe(call, required(request)));
    });
}

int __job__GetCurrentMessage(soap* context, _wsnt__GetCurrentMessage*,
                             _wsnt__GetCurrentMessageResponse& reply) {
    return serve(context, "wsnt:GetCurrentMessage", wsnt_unknown_fault,
                 [&](const Call& call) { reply.__any = current_message(call); });
}

int __job__PauseSubscription(soap* context, _wsnt__PauseSubscription*, _wsnt__PauseSubscriptionResponse&) {
    return serve(context, "wsnt:PauseSubscription", wsnt_unknown_fault, [](const Call& call) {
        store::pause_subscription(call.database, subscription_of(call).id, true);
    });
}

int __job__ResumeSubscription(soap* context, _wsnt__ResumeSubscription*, _wsnt__ResumeSubscriptionResponse&) {
    return serve(context, "wsnt:ResumeSubscription", wsnt_unknown_fault, [](const Call& call) {
        store::pause_subscription(call.database, subscription_of(call).id, false);
    });
}

int __job__Notify(soap* context, _wsnt__Notify*) {
    return serve(context, "wsnt:Notify", base_fault,
                 [](const Call&) { refuse("the gateway sends notifications, and takes none"); });
}

int __job__RequestSecurityToken(soap* context, _wst__RequestSecurityToken* request,
                                _wst__RequestSecurityTokenResponse& reply) {
    return serve(context, "wst:RequestSecurityToken", base_fault, [&](const Call& call) {
        reply.wsa__EndpointReference =
            *call.soap.allocate(take_delegation(call, required(request).wsse__BinarySecurityToken.__item));
    });
}

int __job__refresh(soap* context, _dlg__refreshRequest* request, _dlg__voidElemType&) {
    return serve(context, "dlg:refreshRequest", wsrp_unknown_fault, [&](const Call& call) {
        refresh_delegation(call, required(request).wsse__BinarySecurityToken.__item);
    });
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming,
// readability-inconsistent-declaration-parameter-name)
