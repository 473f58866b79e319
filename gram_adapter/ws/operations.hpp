#pragma once

#include <exception>

#include "gram_adapter/ws/call.hpp"

namespace htcgrid::ws {

/// The data that gSOAP's context carries to the operations. An exception is stored here, so that it does not
/// pass through gSOAP.
struct DispatchState {
    Call call;
    std::exception_ptr failure{};
};

}  // namespace htcgrid::ws
