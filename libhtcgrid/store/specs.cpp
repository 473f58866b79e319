#include "libhtcgrid/store/specs.hpp"

#include <utility>

#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/store/ledger.hpp"
#include "libhtcgrid/store/sealing.hpp"
#include "schemas/status.sql.hpp"
#include "schemas/submit.sql.hpp"

namespace htcgrid::store {

EncodedSharedSpec stored_form(SharedSpec shared) {
    shared.token = random_token();
    EncodedSharedSpec encoded = encode(std::move(shared));
    encoded.secrets = seal_bytes(encoded.secrets);
    return encoded;
}

SharedSpec read_shared_spec(db::Connection& connection, const Target& target, bool needs_secrets) {
    const db::Rows rows = connection.run(sql::read_shared_spec, target.job, target.index.value_or(whole_job));
    if (rows.empty()) return {};
    std::string options;
    std::string sealed;
    rows.front().read(options, sealed);
    const std::optional<std::string> secrets = try_open_bytes(sealed);
    if (needs_secrets && !secrets) fail_on_other_secret("the job's environment");
    return decode_shared_spec(options, secrets.value_or(""));
}

std::optional<TaskSpec> read_own_spec(db::Connection& connection, JobId job, TaskIndex index) {
    const db::Rows rows = connection.run(sql::read_own_spec, job, index);
    if (rows.empty()) return TaskSpec{};
    std::string stored;
    bool is_sealed = false;
    rows.front().read(stored, is_sealed);
    const std::optional<std::string> bytes = is_sealed ? try_open_bytes(stored) : stored;
    return bytes ? std::optional{decode_task_spec(*bytes)} : std::nullopt;
}

void DetailWriter::add_line(TaskIndex index, const std::string& line) {
    push({.index = index, .name = line});
}

void DetailWriter::add(TaskIndex index, TaskSpec spec) {
    Detail detail{.index = index,
                  .name = std::exchange(spec.name, {}),
                  .has_spec = true,
                  .is_sealed = may_hold_secrets(spec),
                  .version = std::exchange(spec.version, {})};
    spec.after.clear();
    spec.throttle.clear();
    spec.priority = spec.retries = std::nullopt;
    detail.spec = detail.is_sealed ? seal_bytes(encode(spec)) : encode(spec);
    push(std::move(detail));
}

void DetailWriter::push(Detail detail) {
    bytes_ += std::ssize(detail.name) + std::ssize(detail.spec);
    batch_.push_back(std::move(detail));
    if (bytes_ > mebibyte || std::ssize(batch_) == limits::page_rows) flush();
}

void DetailWriter::flush() {
    if (batch_.empty()) return;
    connection_.send(sql::add_task_details, job_, db::column(batch_, &Detail::index),
                     db::bytea_column(batch_, &Detail::name), db::bytea_column(batch_, &Detail::spec),
                     db::column(batch_, &Detail::has_spec), db::column(batch_, &Detail::is_sealed),
                     db::column(batch_, &Detail::version));
    batch_.clear();
    bytes_ = 0;
}

}  // namespace htcgrid::store
