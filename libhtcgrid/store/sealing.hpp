// Environments hold secrets, so whatever may contain one is stored sealed, with a secret that is not in the
// database: a job's variables and arguments, a DAG node's programs, and the descriptions of child jobs and
// grid jobs. Arguments are included because job files and recipes expand variables into them.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "schemas/launcher.pb.h"

namespace htcgrid::store {

/// A process serves one database, and calls this before it starts any thread. Until then the secret is
/// random, so nothing is ever sealed with a known one.
void use_sealing_secret(std::string secret);

/// Without the secret, nobody can use this digest to test a guess at the bytes.
[[nodiscard]] std::string digest_with_secret(std::string_view bytes);

[[nodiscard]] std::string seal_bytes(std::string_view bytes);
/// Throws if the bytes were sealed with another secret. `what` names them in the message.
[[nodiscard]] std::string open_bytes(std::string_view sealed, std::string_view what);
[[noreturn]] void fail_on_other_secret(std::string_view what);

/// Returns a job's command as it is stored in the table job_command, with a new token.
[[nodiscard]] std::string stored_command(wire::Command command, bool has_one_task);
/// Moves the programs of the task's step, if it has any, into the field `sealed`.
void seal_step(wire::TaskDetail& detail);

// These turn a stored message into the one that launchers get. If another secret has sealed it, it keeps its
// field `sealed`, and a launcher then fails the task instead of running it.
[[nodiscard]] std::string opened_command(std::string stored);
[[nodiscard]] std::string opened_detail(std::string stored);

/// Whether a task's first output file can only be the spec of a child job. Only a DAG node with staged
/// files writes other files.
[[nodiscard]] bool writes_only_child_spec(const wire::TaskDetail& detail);
/// The output number under which a DAG node writes the spec of its child job.
inline constexpr int child_spec_output = 3;

}  // namespace htcgrid::store
