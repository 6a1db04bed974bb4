// A history as people and Prometheus read it.
#pragma once

#include "cudiag/history.hpp"
#include "report/render/render.hpp"

namespace cudiag {

std::string render_text(const History& history, Colour colour);
std::string render_prometheus(const History& history);

}  // namespace cudiag
