// The options of commands that have too few for a type of their own.
#pragma once

#include <string>

namespace htcgrid::cli {

struct NoOptions {};

struct JsonOption {
    bool json = false;
};

struct NameArgument {
    std::string name;
};

}  // namespace htcgrid::cli
