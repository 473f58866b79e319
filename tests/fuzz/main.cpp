// libFuzzer's way in. See scripts/fuzz.
#include <cstdint>

#include "libhtcgrid/base/host.hpp"
#include "tests/fuzz/targets.hpp"

// NOLINTNEXTLINE(*-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    static const std::string target = htcgrid::environment_variable("FUZZ_TARGET").value_or("");
    htcgrid::fuzz::run(target, {reinterpret_cast<const char*>(data), size});
    return 0;
}
