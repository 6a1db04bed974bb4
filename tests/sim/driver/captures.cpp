#include "driver/captures.hpp"

#include <cstring>
#include <utility>

#include "driver/streams.hpp"

namespace sim {
namespace {

constexpr auto recapture_failed = static_cast<CUresult>(918);  // from CUDA 13.3

bool are_alike(const Work& one, const Work& other) {
    const auto comparable = [](const Work& work) {
        CUgraphNodeParams params = work.params;
        if (params.type == CU_GRAPH_NODE_TYPE_KERNEL) params.kernel.kernelParams = nullptr;
        std::array<long long, std::size(params.reserved1)> words{};
        std::memcpy(words.data(), &params.reserved1, sizeof words);
        return std::pair(words, work.arguments != nullptr ? work.arguments->bytes : std::vector<std::byte>());
    };
    return comparable(one) == comparable(other);
}

Node& repeat_node(const Stream& stream, Work work) {
    constexpr int eligible_for_update = 0;
    const auto home = stream.capture;
    Capture::Again& again = *home->again;
    Node* node = again.repeated < home->graph.nodes.size() ? home->graph.nodes[again.repeated++].get() : nullptr;
    if (node == nullptr || node->type() != work.params.type ||
        !std::ranges::is_permutation(node->dependencies, stream.capture_tail)) {
        forbid_during_capture(home, recapture_failed);
    }
    if (node->type() == CU_GRAPH_NODE_TYPE_MEM_ALLOC) {
        if (node->work.params.alloc.bytesize != work.params.alloc.bytesize)
            forbid_during_capture(home, recapture_failed);
        return *node;
    }
    if (again.on_change != nullptr && !are_alike(node->work, work)) {
        machine().lock.unlock();
        const CUresult status =
            again.on_change(again.data, node->handle(), &node->work.params, &work.params, eligible_for_update);
        machine().lock.lock();
        if (status != CUDA_SUCCESS) forbid_during_capture(home, recapture_failed);
    }
    node->work = std::move(work);
    return *node;
}

// Whether the origin's end follows all that the other streams have captured.
bool is_joined(const Capture& capture) {
    const auto before_end = ancestry_of(capture.origin()->capture_tail);
    return std::ranges::all_of(capture.streams, [&](const StreamPointer& stream) {
        return std::ranges::all_of(stream->capture_tail, [&](const Node* node) { return before_end.contains(node); });
    });
}

Capture& begin_capture(CUstream handle, CUstreamCaptureMode mode, Graph* graph, const std::vector<Node*>& tail = {}) {
    const StreamPointer stream = stream_of(handle);
    require(stream != healthy_context().legacy, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    require(stream->capture == nullptr, CUDA_ERROR_ILLEGAL_STATE);
    auto own_graph = graph == nullptr ? std::make_unique<Graph>() : nullptr;
    Graph& built = graph == nullptr ? *own_graph : *graph;
    const auto made = std::make_shared<Capture>(Capture{mode, built, std::move(own_graph)});
    machine().captures.insert(made);
    join_capture(stream, made, tail);
    return *made;
}

}  // namespace

void capture(Stream& stream, Work work) {
    require_usable(stream);
    stream.capture_tail = {stream.capture->again != nullptr
                               ? &repeat_node(stream, std::move(work))
                               : &stream.capture->graph.add(std::move(work), stream.capture_tail)};
}

void enqueue_work(const StreamPointer& stream, Work work) {
    if (stream->capture != nullptr) {
        capture(*stream, std::move(work));
    } else {
        enqueue(stream, std::move(work.operation));
    }
}

void join_capture(const StreamPointer& stream, const std::shared_ptr<Capture>& capture,
                  const std::vector<Node*>& tail) {
    if (stream == stream->context->legacy) forbid_during_capture(capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    if (stream->capture != capture) {
        forbid_during_capture(stream->capture, CUDA_ERROR_STREAM_CAPTURE_MERGE);
        stream->capture = capture;
        capture->streams.push_back(stream);
    }
    for (Node* node : tail) {
        if (std::ranges::count(stream->capture_tail, node) == 0) stream->capture_tail.push_back(node);
    }
}

void close_capture(std::shared_ptr<Capture> capture) {
    for (const StreamPointer& stream : std::exchange(capture->streams, {})) {
        stream->capture = nullptr;
        stream->capture_tail.clear();
    }
    machine().captures.erase(std::exchange(capture, nullptr));
}

}  // namespace sim

using namespace sim;

extern "C" {

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
    API({ std::swap(*mode, capture_mode); });
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
    API({ begin_capture(stream, mode, nullptr); });
}

CUresult cuStreamBeginCaptureToGraph(CUstream stream, CUgraph graph, const CUgraphNode* dependencies,
                                     const CUgraphEdgeData*, std::size_t count, CUstreamCaptureMode mode) {
    API({ begin_capture(stream, mode, &Graph::of(graph), Graph::of(graph).nodes_named(dependencies, count)); });
}

CUresult cuStreamBeginRecaptureToGraph(CUstream stream, CUstreamCaptureMode mode, CUgraph graph,
                                       RecaptureCallback on_change, void* data) {
    API({
        require(driver_version() >= 13030, CUDA_ERROR_NOT_SUPPORTED);
        begin_capture(stream, mode, &Graph::of(graph)).again =
            std::make_unique<Capture::Again>(Capture::Again{on_change, data});
    });
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph* graph) {
    API({
        const StreamPointer stream = stream_of(handle);
        const auto capture = stream->capture;
        require(capture != nullptr, CUDA_ERROR_ILLEGAL_STATE);
        require(capture->origin() == stream, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
        require(capture->mode == CU_STREAM_CAPTURE_MODE_RELAXED || capture->thread == std::this_thread::get_id(),
                CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
        const bool was_joined = is_joined(*capture);
        close_capture(capture);
        give(graph, nullptr);
        require(!capture->invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
        require(was_joined, CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
        require(capture->again == nullptr || capture->again->repeated == capture->graph.nodes.size(), recapture_failed);
        give(graph, (capture->own_graph != nullptr ? capture->own_graph.release() : &capture->graph)->handle());
    });
}

CUresult cuStreamGetCaptureInfo_v3(CUstream handle, CUstreamCaptureStatus* status, cuuint64_t* id, CUgraph* graph,
                                   const CUgraphNode** dependencies, const CUgraphEdgeData** edges,
                                   std::size_t* count) {
    API({
        const StreamPointer stream = stream_of(handle);
        require(capture_blocking(*stream) == nullptr, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
        *status = CU_STREAM_CAPTURE_STATUS_NONE;
        if (stream->capture == nullptr) return;
        *status = stream->capture->invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED : CU_STREAM_CAPTURE_STATUS_ACTIVE;
        give(id, stream->capture->id);
        give(graph, stream->capture->graph.handle());
        give(edges, nullptr);  // all are of the default kind
        give(count, stream->capture_tail.size());
        if (dependencies == nullptr) return;
        std::vector<CUgraphNode>& shown = stream->capture->shown_tails[stream.get()];
        shown.clear();
        for (Node* node : stream->capture_tail) shown.push_back(node->handle());
        *dependencies = shown.data();
    });
}

CUresult cuStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id, CUgraph* graph,
                                   const CUgraphNode** dependencies, std::size_t* count) {
    return cuStreamGetCaptureInfo_v3(stream, status, id, graph, dependencies, nullptr, count);
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
    return cuStreamGetCaptureInfo_v2(stream, status, nullptr, nullptr, nullptr, nullptr);
}

CUresult cuStreamUpdateCaptureDependencies_v2(CUstream handle, CUgraphNode* dependencies, const CUgraphEdgeData*,
                                              std::size_t count, unsigned flags) {
    API({
        const StreamPointer stream = stream_of(handle);
        require(stream->capture != nullptr, CUDA_ERROR_ILLEGAL_STATE);
        const std::vector<Node*> tail = stream->capture->graph.nodes_named(dependencies, count);
        if (flags == CU_STREAM_SET_CAPTURE_DEPENDENCIES) stream->capture_tail.clear();
        join_capture(stream, stream->capture, tail);
    });
}

#undef cuStreamGetCaptureInfo
CUresult cuStreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id) {
    return cuStreamGetCaptureInfo_v2(stream, status, id, nullptr, nullptr, nullptr);
}

#undef cuStreamUpdateCaptureDependencies
CUresult cuStreamUpdateCaptureDependencies(CUstream stream, CUgraphNode* nodes, std::size_t count, unsigned flags) {
    return cuStreamUpdateCaptureDependencies_v2(stream, nodes, nullptr, count, flags);
}
}
