// Environments hold secrets, so whatever may contain one is stored sealed, with a secret that is not in the
// database: a job's variables and arguments, a task's own program, and the descriptions of child jobs and
// grid jobs. Arguments are included because job files and recipes expand variables into them.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace htcgrid::store {

/// A process serves one database, and calls this before it starts any thread. Until then the secret is
/// random, so nothing is ever sealed with a known one.
void use_sealing_secret(std::string secret);

/// Without the secret, nobody can use this digest to test a guess at the bytes.
[[nodiscard]] std::string digest_with_secret(std::string_view bytes);

[[nodiscard]] std::string seal_bytes(std::string_view bytes);
/// Returns nothing if the bytes were sealed with another secret.
[[nodiscard]] std::optional<std::string> try_open_bytes(std::string_view sealed);
/// Throws if the bytes were sealed with another secret. `what` names them in the message.
[[nodiscard]] std::string open_bytes(std::string_view sealed, std::string_view what);
[[noreturn]] void fail_on_other_secret(std::string_view what);

}  // namespace htcgrid::store
