#pragma once

#include "libhtcgrid/api/messages.hpp"
#include "libhtcgrid/system/home.hpp"
#include "libhtcgrid/system/host.hpp"

namespace htcgrid {

/// Of the user that we are, in personal mode.
[[nodiscard]] inline api::AccountInfo own_account_info(const Home& home) {
    const Account account = working_account();
    std::error_code ignored;
    const fs::path location = fs::read_symlink("/proc/self/exe", ignored).parent_path().parent_path();
    return {account.name, account.home, home.scratch(), location};
}

}  // namespace htcgrid
