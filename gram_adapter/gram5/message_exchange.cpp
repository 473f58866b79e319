#include "gram_adapter/gram5/message_exchange.hpp"

#include "gram_adapter/gram5/tokens.hpp"
#include "libhtcgrid/auth/issue.hpp"
#include "libhtcgrid/base/limits.hpp"

namespace htcgrid::gram5 {
namespace {

void check_proxy_size(std::size_t size) {
    if (size > limits::gram5_body_bytes)
        throw GramError{Code::delegation_failed, "the delegated proxy is too large"};
}

}  // namespace

std::optional<Request> MessageExchange::receive(std::string_view bytes) {
    if (step_ == Step::over || step_ == Step::answer) return std::nullopt;
    input_ += bytes;
    try {
        while (step_ != Step::answer) {
            if (input_.empty() || !advance()) return std::nullopt;
        }
        return request_;
    } catch (const GramError& error) {
        answer(refusal(error.code(), error.what()));
        return std::nullopt;
    }
}

void MessageExchange::answer(const Reply& reply) {
    output_ += reply.bytes;
    input_.clear();
    step_ = reply.awaits_proxy ? Step::renewal_flag : Step::over;
}

bool MessageExchange::advance() {
    switch (step_) {
        case Step::flag: return take_flag();
        case Step::proxy: return take_proxy();
        case Step::request: return take_request();
        default: return take_renewal();
    }
}

bool MessageExchange::take_flag() {
    const char flag = input_.front();
    if (flag != 'D' && flag != '0' && flag != 'P')
        throw GramError{Code::protocol_failed, "this port speaks only GRAM5"};
    if (flag != 'P') input_.erase(0, 1);
    if (flag == 'D') output_ += ask_for_proxy();
    step_ = flag == 'D' ? Step::proxy : Step::request;
    return true;
}

bool MessageExchange::take_proxy() {
    const std::optional<std::size_t> size = auth::der_size(input_);
    check_proxy_size(size.value_or(0));
    if (!size || input_.size() < *size) return false;
    accept_proxy(std::string_view{input_}.substr(0, *size));
    input_.erase(0, *size);
    step_ = Step::request;
    return true;
}

bool MessageExchange::take_request() {
    std::optional<Message> message = parse_message(input_);
    if (!message) return false;
    request_.message = std::move(*message);
    step_ = Step::answer;
    return true;
}

bool MessageExchange::take_renewal() {
    if (input_.size() < length_size) return false;
    const std::size_t size = read_length(input_);
    check_proxy_size(size);
    if (input_.size() < length_size + size) return false;
    const std::string token = input_.substr(length_size, size);
    input_.erase(0, length_size + size);
    if (step_ == Step::renewal_flag) {
        output_ += with_length(ask_for_proxy());
        step_ = Step::renewal_chain;
    } else {
        accept_proxy(token);
        step_ = Step::answer;
    }
    return true;
}

/// The caller is not known yet, so the key must be cheap to make.
std::string MessageExchange::ask_for_proxy() {
    key_ = auth::make_elliptic_key();
    return auth::certificate_request(key_);
}

void MessageExchange::accept_proxy(std::string_view der) {
    auth::Chain chain = auth::from_der(der);
    if (chain.empty()) throw GramError{Code::delegation_failed, "what was delegated is no certificate"};
    request_.delegated = {std::move(chain), key_};
}

Reply refusal(Code code, std::string_view message) {
    return {frame_reply(BodyWriter{}
                            .number("status", static_cast<int>(code))
                            .quoted("gt3-failure-message", message)
                            .finish())};
}

}  // namespace htcgrid::gram5
