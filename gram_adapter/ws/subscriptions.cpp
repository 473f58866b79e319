// Subscriptions, and the Notify message. A subscription's context is this XML:
//
//   <htcgrid:context base="https://HOST:PORT">the consumer's reference properties</htcgrid:context>
#include "gram_adapter/ws/call.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/url.hpp"
#include "libhtcgrid/config/log.hpp"

namespace htcgrid::ws {
namespace {

using xml::add_element;
using xml::Node;

/// The host name is resolved only once, here, so that it cannot later come to mean another address.
std::string allowed_peer(const Call& call, const std::string& url) {
    const Url parsed = parse_url(url);
    if (parsed.scheme != "https" && parsed.scheme != "http")
        refuse("a consumer's address must be https or http, and not {}", quote(url));
    const std::vector<IpAddress> candidates = resolve_host(parsed.address.host);
    const auto allowed =
        choose_callback(candidates, call.request.peer, call.context.settings->grid.callbacks);
    if (allowed) return to_string(Address{to_string(*allowed), parsed.address.port});
    log::warn("refused {} a callback to {}", to_string(call.request.peer), quote(url));
    fail(ErrorKind::forbidden,
         "the gateway calls back only {}, which the request came from, and {} is not that. Its setting "
         "grid.callbacks can allow others",
         to_string(call.request.peer), quote(parsed.address.host));
}

/// Each property is copied with the namespace declarations that were in force around it.
void add_consumer_properties(Node parent, Node context) {
    for (const Node property : xml::elements_in(context)) {
        Node copy = parent.append_copy(property);
        for (const auto& [name, uri] : xml::declarations_at(property)) {
            if (!copy.attribute(name.c_str())) copy.append_attribute(name.c_str()) = uri.c_str();
        }
    }
}

}  // namespace

void check_topic(Node topic) {
    const std::string dialect = xml::attribute_of(topic, "Dialect").value_or(simple_dialect);
    if (dialect.find("/TopicExpression/") == std::string::npos)
        throw TypedFault{"wsnt:TopicPathDialectUnknownFault",
                         fmt::format("the topic's dialect must be {}", simple_dialect)};
    const std::string name = xml::trimmed_text_of(topic);
    if (!name.empty() && xml::local_name(name) != "state")
        throw TypedFault{"wsnt:TopicNotSupportedFault",
                         fmt::format("a job's one topic is state, and not {}", quote(name))};
}

void add_topic(Node parent, std::string_view name) {
    add_element(parent, name, "types:state").append_attribute("Dialect") = simple_dialect;
}

store::Consumer consumer_of(const Call& call, const _wsnt__Subscribe& request, Node element) {
    check_topic(xml::element_in(element, "TopicExpression"));
    const bool is_filtered =
        !xml::element_in(element, "Precondition").empty() || !xml::element_in(element, "Selector").empty();
    if (is_filtered || (request.UseNotify != nullptr && !*request.UseNotify))
        refuse("a subscription takes no Precondition or Selector, and UseNotify must be true");
    const Node properties =
        xml::element_in(xml::element_in(element, "ConsumerReference"), "ReferenceProperties");
    pugi::xml_document context;
    xml::add_with_content_of(context, "htcgrid:context", properties).append_attribute("base") =
        call.request.base_url.c_str();
    store::Consumer consumer{.url = printable(trim(request.ConsumerReference.Address)),
                             .context = xml::to_text(context)};
    if (std::ssize(consumer.url) + std::ssize(consumer.context) > limits::consumer_bytes ||
        std::ssize(xml::elements_in(properties)) > limits::consumer_properties)
        fail(ErrorKind::too_large, "the limit for a consumer's reference is {} bytes, with {} properties",
             limits::consumer_bytes, limits::consumer_properties);
    consumer.peer = allowed_peer(call, consumer.url);
    return consumer;
}

store::Subscription subscription_of(const Call& call) {
    call.expect({Service::subscriptions});
    return store::find_subscription(call.connection(), call.request.caller(), call.key());
}

Resource open_subscription(const Call& call) {
    const store::Subscription subscription = subscription_of(call);
    const store::SubscriptionId id = subscription.id;
    Resource resource{.document_name = "SubscriptionManagerRP",
                      .destroy = [&call, id] { store::remove_subscription(call.connection(), id); },
                      .end_at =
                          [&call, id](std::optional<Timestamp> time) {
                              store::end_subscription_at(call.database, id, time);
                          }};
    resource.add_times(subscription.ends_at);
    resource.properties.push_back({"wsnt:ConsumerReference", [consumer = subscription.consumer](Node parent) {
                                       pugi::xml_document context;
                                       xml::add_xml(context, consumer.context);
                                       const Node reference = add_element(parent, "wsnt:ConsumerReference");
                                       add_element(reference, "wsa:Address", consumer.url);
                                       add_consumer_properties(
                                           add_element(reference, "wsa:ReferenceProperties"),
                                           context.first_child());
                                   }});
    resource.properties.push_back(
        {"wsnt:TopicExpression", [](Node parent) { add_topic(parent, "wsnt:TopicExpression"); }});
    resource.add_text("wsnt:UseNotify", "true");
    return resource;
}

Notification compose_notification(const store::DueCallback& callback, const store::GridJob& job,
                                  const Progress& progress) {
    const store::Consumer& consumer = callback.subscription.consumer;
    pugi::xml_document context;
    xml::add_xml(context, consumer.context);
    pugi::xml_document content;
    const Node holder = add_element(content, "wsnt:NotificationMessage");
    add_topic(holder, "wsnt:Topic");
    add_endpoint(holder, "wsnt:ProducerReference",
                 endpoint_of(job, context.first_child().attribute("base").value()));
    Node message = add_element(holder, "wsnt:Message");
    message.append_attribute("xsi:type") = "job:StateChangeNotificationMessageWrapperType";
    add_state_message(message, callback.milestone, progress);

    const std::string action = action_of("wsnt:Notify");
    Soap soap;
    soap.set_header(consumer.url, action);
    _wsnt__Notify notify;
    notify.__any = soap.allocate_xml(xml::to_text(content));
    if (soap_send___job__Notify(soap.get(), "", nullptr, &notify) != SOAP_OK)
        fail(ErrorKind::internal, "{}", soap.error_message());
    // gSOAP's header has fixed members, and a consumer's properties can be anything.
    pugi::xml_document envelope;
    xml::add_xml(envelope, soap.take_output());
    add_consumer_properties(xml::element_in(envelope.document_element(), "Header"), context.first_child());
    return {.headers = {fmt::format("Content-Type: {}", xml::content_type),
                        fmt::format("SOAPAction: \"{}\"", action)},
            .body = xml::to_text(envelope.document_element())};
}

}  // namespace htcgrid::ws
