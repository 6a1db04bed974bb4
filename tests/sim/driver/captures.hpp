// Streams that build a graph in place of running their work.
#pragma once

#include "driver/graph.hpp"

namespace sim {

// CUDA 13.3's CUgraphRecaptureCallback.
using RecaptureCallback = CUresult (*)(void*, CUgraphNode, const CUgraphNodeParams*, const CUgraphNodeParams*, int);

struct Capture {
    // A capture into a finished graph, whose nodes it must repeat in order.
    struct Again {
        RecaptureCallback on_change;
        void* data;
        std::size_t repeated = 0;
    };

    CUstreamCaptureMode mode;
    Graph& graph;
    std::unique_ptr<Graph> own_graph;  // unless the program gave one
    std::unique_ptr<Again> again;
    cuuint64_t id = new_id();
    std::thread::id thread = std::this_thread::get_id();
    std::vector<StreamPointer> streams;
    std::map<const Stream*, std::vector<CUgraphNode>> shown_tails;  // what cuStreamGetCaptureInfo points to
    bool invalidated = false;

    const StreamPointer& origin() const { return streams.front(); }
};

// Adds a node after the stream's last.
void capture(Stream& stream, Work work);

// To the capture if there is one, and otherwise to the queue.
void enqueue_work(const StreamPointer& stream, Work work);

void join_capture(const StreamPointer& stream, const std::shared_ptr<Capture>& capture, const std::vector<Node*>& tail);
void close_capture(std::shared_ptr<Capture> capture);

}  // namespace sim
