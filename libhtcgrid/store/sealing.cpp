#include "libhtcgrid/store/sealing.hpp"

#include "libhtcgrid/model/fail.hpp"
#include "libhtcgrid/system/crypto.hpp"

namespace htcgrid::store {
namespace {

std::string& sealing_secret() {
    static std::string secret = random_token();
    return secret;
}

template <class Message>
std::string opened_message(std::string stored) {
    Message message;
    if (!message.ParseFromString(stored) || message.sealed().empty()) return stored;
    const std::optional<std::string> fields = unseal(sealing_secret(), message.sealed());
    if (!fields) return stored;
    message.clear_sealed();
    // Two encoded messages, one after the other, read as one with the fields of both.
    return message.SerializeAsString() + *fields;
}

}  // namespace

void use_sealing_secret(std::string secret) {
    sealing_secret() = std::move(secret);
}

std::string digest_with_secret(std::string_view bytes) {
    return keyed_digest(sealing_secret(), bytes);
}

std::string seal_bytes(std::string_view bytes) {
    return seal(sealing_secret(), bytes);
}

std::string open_bytes(std::string_view sealed, std::string_view what) {
    std::optional<std::string> bytes = unseal(sealing_secret(), sealed);
    if (!bytes) fail_on_other_secret(what);
    return std::move(*bytes);
}

void fail_on_other_secret(std::string_view what) {
    fail(ErrorKind::conflict,
         "{} was sealed with another secret: restore the file sealing-secret that belongs to the database",
         what);
}

std::string stored_command(wire::Command command, bool has_one_task) {
    command.set_token(random_token());
    command.set_has_one_task(has_one_task);
    wire::Command hidden;
    hidden.mutable_arguments()->Swap(command.mutable_arguments());
    hidden.mutable_environment()->Swap(command.mutable_environment());
    command.set_sealed(seal_bytes(hidden.SerializeAsString()));
    return command.SerializeAsString();
}

void seal_step(wire::TaskDetail& detail) {
    if (detail.step().node().empty() && !detail.step().has_shortcut()) return;
    wire::Step& step = *detail.mutable_step();
    wire::TaskDetail hidden;
    hidden.mutable_step()->mutable_node()->swap(*step.mutable_node());
    hidden.mutable_step()->set_allocated_shortcut(step.release_shortcut());
    detail.set_sealed(seal_bytes(hidden.SerializeAsString()));
}

std::string opened_command(std::string stored) {
    return opened_message<wire::Command>(std::move(stored));
}

std::string opened_detail(std::string stored) {
    return opened_message<wire::TaskDetail>(std::move(stored));
}

bool writes_only_child_spec(const wire::TaskDetail& detail) {
    return detail.has_step() && !detail.step().has_staged_files();
}

}  // namespace htcgrid::store
