#pragma once

#include "libhtcgrid/base/files.hpp"

namespace htcgrid::server {

/// A directory laid out like /etc/grid-security.
struct GridSecurity {
    fs::path directory;

    [[nodiscard]] fs::path host_certificate() const { return directory / "hostcert.pem"; }
    [[nodiscard]] fs::path host_key() const { return directory / "hostkey.pem"; }
    [[nodiscard]] fs::path authorities() const { return directory / "certificates"; }
    [[nodiscard]] fs::path grid_map() const { return directory / "grid-mapfile"; }
    [[nodiscard]] fs::path voms_servers() const { return directory / "vomsdir"; }
};

}  // namespace htcgrid::server
