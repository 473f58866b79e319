// What the fuzzers run, and the unit tests replay. An Error is a sound answer to any input; anything else
// that is thrown is a fault.
#pragma once

#include <string_view>

namespace htcgrid::fuzz {

/// `target` is the name of a folder in inputs/.
void run(std::string_view target, std::string_view input);

/// The bytes are what a dispatcher sends to a launcher.
void obey_orders(std::string_view input);

}  // namespace htcgrid::fuzz
