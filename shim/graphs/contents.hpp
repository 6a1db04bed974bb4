// Which kernels a graph holds, however it was made, and where the program put each one in.
#pragma once

#include <span>

#include "calls/call.hpp"
#include "driver/handles.hpp"

namespace cudiag::shim {

constexpr std::size_t most_graph_kernels = 512;

// False if it is new and there is no room for it.
bool add_distinct(std::span<record::CapturedKernel> kernels, std::size_t& count, const record::CapturedKernel& added);

void note_captured(Word graph, record::Site capture, std::span<record::CapturedKernel> kernels, std::uint32_t left_out,
                   WaitsFor waits_for);

void on_create_graph(Call& call);
void on_clone_graph(Call& call);
void on_destroy_graph(Call& call);
void on_add_node(Call& call);  // (result, graph, ...)
void on_add_child_graph(Call& call);

void on_instantiate(Call& call);
void on_update_graph(Call& call);

// These change one node of an instantiated graph: (graph, node, what it becomes).
void on_set_kernel_node(Call& call);
void on_set_child_graph_node(Call& call);
void on_set_node(Call& call);

}  // namespace cudiag::shim
