// The pieces of plain text that every format shows.
#pragma once

#include "report/render/render.hpp"

namespace cudiag {

std::string render_finding(const Finding& finding, Colour colour = Colour::off);
// Empty if it is not known.
std::string render_place(const std::optional<Frame>& frame);
// "train.py:41 in forward"
std::string render_frame(const Frame& frame);
// "linear in layers.0.fc: cublasSgemm"
std::string name_of_launch(const ListedLaunch& launch);
// Aligned and printable, without the title.
std::string render_rows(const Table& table);
std::string verdict_of(const Report& report);
// "rank 2 on host-1", or "process 4242".
std::string name_of_process(const ListedProcess& process);

}  // namespace cudiag
