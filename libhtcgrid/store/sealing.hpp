// Environments hold secrets, so whatever may contain one is stored sealed, with a secret that is not in the
// database: a job's variables and arguments, a node's programs, the plan of a child job, and a grid job's
// description. Arguments are included because job files and recipes expand variables into them.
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
/// Throws if another secret has sealed them. `what` names them in the message.
[[nodiscard]] std::string open_bytes(std::string_view sealed, std::string_view what);
[[noreturn]] void fail_on_other_secret(std::string_view what);

/// The form of a job's command in the table job_command. It also gets a new token.
[[nodiscard]] std::string stored_command(wire::Command command, bool has_one_task);
/// Moves the programs of its step, if it has any, into the field `sealed`.
void seal_step(wire::TaskDetail& detail);

// These turn a stored message into the one that launchers get. If another secret has sealed it, it keeps its
// field `sealed`, and a launcher then fails the task instead of running it.
[[nodiscard]] std::string opened_command(std::string stored);
[[nodiscard]] std::string opened_detail(std::string stored);

/// Whether a task's first file is the plan of a child job. Only a node with files that travel makes others.
[[nodiscard]] bool writes_only_plans(const wire::TaskDetail& detail);
/// The part of a node's output that holds its plan.
inline constexpr int plan_part = 3;

}  // namespace htcgrid::store
