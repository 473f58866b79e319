#include "libhtcgrid/base/program.hpp"

#include <fcntl.h>
#include <malloc.h>

#include <fmt/core.h>

#include <htcgrid/error.hpp>

#include "libhtcgrid/base/files.hpp"

namespace htcgrid {
namespace {

/// If a standard stream is closed, the next file opened would take its number and get its text.
void fill_closed_streams() {
    Fd spare{::open("/dev/null", O_RDWR)};
    while (spare && spare.get() <= STDERR_FILENO) {
        static_cast<void>(spare.release());
        spare = Fd{::open("/dev/null", O_RDWR)};
    }
}

int report_error(std::string_view name, const std::exception& error, ExitStatus status) {
    static_cast<void>(try_write(STDERR_FILENO, fmt::format("{}: {}\n", name, error.what())));
    return status;
}

}  // namespace

std::string_view version() {
    return HTCGRID_VERSION;
}

void tune_allocator() {
    // Otherwise glibc raises these with each large request, and every thread then keeps that much for good.
    // They leave room for the pieces of files, whose pages would otherwise be cleared anew each time.
    ::mallopt(M_MMAP_THRESHOLD, 6 << 20);   // NOLINT(*-mt-unsafe): there is no other thread yet
    ::mallopt(M_TRIM_THRESHOLD, 10 << 20);  // NOLINT(*-mt-unsafe)
}

int run_program(std::string_view name, const std::function<int()>& body) noexcept {
    try {
        fill_closed_streams();
        return body();
    } catch (const Error& error) {
        const bool is_gateway = error.kind() == ErrorKind::unavailable || error.kind() == ErrorKind::internal;
        return report_error(name, error, is_gateway ? exit_no_gateway : exit_bad_input);
    } catch (const std::exception& error) {
        return report_error(name, error, exit_bad_input);
    }
}

}  // namespace htcgrid
