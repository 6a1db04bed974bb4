// A graph's launch. Its first chain of nodes runs in the stream itself, and each branch in a hidden stream beside it.
#include <unordered_map>

#include "driver/blocks.hpp"
#include "driver/events.hpp"
#include "driver/graph.hpp"
#include "driver/streams.hpp"

namespace sim {
namespace {

// Where an operation goes so that it waits for these points, and for nothing else.
StreamPointer lane_after(const std::vector<Point>& points) {
    for (const Point& point : points) {
        if (point.position == point.stream->enqueued) return point.stream;
    }
    return std::make_shared<Stream>(Stream{points.front().stream->context, false});
}

Point submit_after(std::vector<Point> points, Operation operation) {
    const StreamPointer lane = lane_after(points);
    std::erase_if(points, [&](const Point& point) { return point.stream == lane; });
    operation.after.insert(operation.after.end(), points.begin(), points.end());
    submit(lane, std::move(operation));
    return end_of(lane);
}

Point replay(const Graph& graph, const Point& start);

Point replay(const Node& node, const std::vector<Point>& after) {
    const CUgraphNodeParams& params = node.work.params;
    if (!node.is_enabled) return submit_after(after, {});
    switch (params.type) {
        case CU_GRAPH_NODE_TYPE_GRAPH: return replay(*node.work.child, submit_after(after, {}));
        case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
            return submit_after(after, event_of(params.eventWait.event).wait_operation());
        case CU_GRAPH_NODE_TYPE_EVENT_RECORD: {
            Event& event = event_of(params.eventRecord.event);
            return event.point = submit_after(after, event.record_operation());
        }
        default: return submit_after(after, node.work.operation);
    }
}

// Returns a point, in the stream of `start`, that follows every node.
Point replay(const Graph& graph, const Point& start) {
    std::unordered_map<const Node*, Point> ends;
    std::set<StreamPointer> lanes;
    for (const Node* node : graph.in_order()) {
        std::vector<Point> after;
        after.reserve(node->dependencies.size());
        for (const Node* dependency : node->dependencies) after.push_back(ends.at(dependency));
        if (after.empty()) after.push_back(start);
        lanes.insert(ends.emplace(node, replay(*node, after)).first->second.stream);
    }
    std::vector<Point> all{end_of(start.stream)};
    for (const StreamPointer& lane : lanes) all.push_back(end_of(lane));
    return submit_after(all, {});
}

// An allocation must be freed before its node runs again, and only once.
void account_for_memory(const Executable& executable) {
    const bool frees_itself = (executable.flags & CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH) != 0;
    std::map<Block*, bool> needs_free;
    for (const Node* node : executable.graph->in_order()) {
        const bool allocates = node->type() == CU_GRAPH_NODE_TYPE_MEM_ALLOC;
        if (!allocates && node->type() != CU_GRAPH_NODE_TYPE_MEM_FREE) continue;
        Block& block =
            block_at(allocates ? node->work.params.alloc.dptr : node->work.params.free.dptr, {Block::in_graph});
        bool& is_live = needs_free.try_emplace(&block, block.needs_free).first->second;
        require(allocates ? !is_live || frees_itself : is_live, CUDA_ERROR_INVALID_VALUE);
        is_live = allocates;
    }
    for (const auto& [block, is_live] : needs_free) block->needs_free = is_live;
}

}  // namespace

void launch(Executable& executable, const StreamPointer& stream) {
    forbid_capturing(*stream);
    require_usable(*stream);
    if (executable.graph->uses_memory_nodes()) account_for_memory(executable);
    enqueue(stream, {.after = {executable.last_launch}});
    // It is one submission: a fault that was noticed meanwhile does not refuse the launch.
    if (stream->context->fault.status != CUDA_SUCCESS) return;
    executable.last_launch = replay(*executable.graph, end_of(stream));
    shuffle();
}

}  // namespace sim
