#pragma once

#include <exception>

#include "gram_adapter/ws/call.hpp"

namespace htcgrid::ws {

/// What gSOAP's context carries to the operations. An exception waits here, rather than pass through gSOAP.
struct Serving {
    Call call;
    std::exception_ptr failure{};
};

}  // namespace htcgrid::ws
