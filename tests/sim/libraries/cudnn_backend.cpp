// cuDNN's backend API. Every graph has the same few engines, of which the heuristics' first choices are refused.
#include <memory>
#include <span>
#include <stdexcept>
#include <utility>

#include "libraries/cudnn.hpp"

namespace sim::cudnn {
namespace {

enum class Kind {
    engine = 2,
    configuration = 3,
    heuristics = 4,
    plan = 5,
    convolution_forward = 10,
    convolution_backward_filter = 11,
    convolution_backward_data = 12,
    graph = 15,
    variant_pack = 16,
    tensor = 17,
};

enum Attribute {
    heuristics_graph = 201,
    heuristics_results = 202,
    configuration_engine = 300,
    configuration_workspace = 303,
    configuration_shared_memory = 304,
    plan_configuration = 401,
    plan_workspace = 402,
    graph_handle = 800,
    graph_operations = 801,
    graph_engine_count = 802,
    tensor_sizes = 902,
    pack_pointers = 1001,
    pack_workspace = 1003,
    engine_graph = 1300,
    engine_index = 1301,
};

constexpr int descriptor_type = 15;

// Those that are not listed are enums, or int32.
std::size_t width_of(int type) {
    constexpr int handle = 0, boolean = 2, int64 = 3, real64 = 5, pointer = 6, character = 24, fraction = 26;
    if (type == boolean || type == character) return 1;
    if (type == fraction) return 16;
    return type == handle || type == int64 || type == real64 || type == pointer ? 8 : 4;
}

struct Engine {
    int least_arch;
    bool fits_shape;
    std::int64_t workspace;
};

constexpr auto engines = std::to_array<Engine>({{80, false, 0}, {100, true, 0}, {50, true, 1 << 16}, {50, true, 0}});

// A descriptor keeps copies of the descriptors that it is given.
struct Descriptor {
    struct Value {
        std::int64_t count = 0;
        std::vector<std::byte> bytes;
        std::vector<std::shared_ptr<const Descriptor>> descriptors;
    };

    Kind kind;
    bool is_final = false;
    std::map<int, Value> values;

    bool has(Attribute name) const { return values.contains(name) && values.at(name).count > 0; }
    const Descriptor& part(Attribute name) const { return *values.at(name).descriptors.at(0); }

    template <typename T>
    std::vector<T> all(Attribute name) const {
        std::vector<T> elements(has(name) ? values.at(name).bytes.size() / sizeof(T) : 0);
        if (!elements.empty()) std::memcpy(elements.data(), values.at(name).bytes.data(), elements.size() * sizeof(T));
        return elements;
    }
};

Descriptor::Value number(std::int64_t value) {
    const auto* bytes = reinterpret_cast<const std::byte*>(&value);
    return {1, {bytes, bytes + sizeof value}};
}

Descriptor::Value holding(const Descriptor& descriptor) { return {1, {}, {std::make_shared<Descriptor>(descriptor)}}; }

const Engine& engine_of(const Descriptor& configuration) {
    return engines.at(configuration.part(configuration_engine).all<std::size_t>(engine_index).at(0));
}

const Descriptor& graph_of(const Descriptor& plan) {
    return plan.part(plan_configuration).part(configuration_engine).part(engine_graph);
}

void size_configuration(Descriptor& configuration) {
    configuration.values[configuration_workspace] = number(engine_of(configuration).workspace);
    configuration.values[configuration_shared_memory] = number(0);
}

void suggest_engines(Descriptor& heuristics) {
    Descriptor::Value& results = heuristics.values[heuristics_results];
    for (results = {}; std::cmp_less(results.count, engines.size()); ++results.count) {
        const Descriptor engine{
            Kind::engine,
            true,
            {{engine_index, number(results.count)}, {engine_graph, heuristics.values.at(heuristics_graph)}}};
        Descriptor configuration{Kind::configuration, true, {{configuration_engine, holding(engine)}}};
        size_configuration(configuration);
        results.descriptors.push_back(std::make_shared<Descriptor>(configuration));
    }
}

Status check_plan(Descriptor& plan) {
    const Engine& engine = engine_of(plan.part(plan_configuration));
    if (!engine.fits_shape) return refuse(not_supported_shape, "this engine does not take these dimensions");
    if (graph_of(plan).all<Handle*>(graph_handle).at(0)->arch < engine.least_arch)
        return refuse(not_supported_arch, "this engine needs a later GPU");
    plan.values[plan_workspace] = number(engine.workspace);
    return success;
}

// Throws std::out_of_range if an attribute is missing.
Status finalise(Descriptor& descriptor) {
    if (descriptor.kind == Kind::plan) return check_plan(descriptor);
    if (descriptor.kind == Kind::heuristics) suggest_engines(descriptor);
    if (descriptor.kind == Kind::configuration) size_configuration(descriptor);
    if (descriptor.kind == Kind::graph) {
        descriptor.part(graph_operations);
        descriptor.values[graph_engine_count] = number(engines.size());
    }
    if (descriptor.kind == Kind::tensor) {
        const auto sizes = descriptor.all<std::int64_t>(tensor_sizes);
        if (sizes.empty() || std::ranges::min(sizes) <= 0) return refuse(bad_param, "a dimension is not positive");
    }
    return success;
}

std::string kernel_for(const Descriptor& graph) {
    for (const auto& operation : graph.values.at(graph_operations).descriptors) {
        if (operation->kind == Kind::convolution_forward) return "simulated_cudnn_conv_fprop";
        if (operation->kind == Kind::convolution_backward_data) return "simulated_cudnn_conv_dgrad";
        if (operation->kind == Kind::convolution_backward_filter) return "simulated_cudnn_conv_wgrad";
    }
    return "simulated_cudnn_fused_graph";
}

}  // namespace

extern "C" {

Status cudnnBackendCreateDescriptor(Kind kind, Descriptor** descriptor) {
    *descriptor = new Descriptor{kind};
    return success;
}

Status cudnnBackendDestroyDescriptor(Descriptor* descriptor) {
    delete descriptor;
    return success;
}

Status cudnnBackendSetAttribute(Descriptor* descriptor, int name, int type, std::int64_t count, const void* elements) {
    if (descriptor == nullptr || (elements == nullptr && count > 0)) return refuse(null_pointer, "an argument is null");
    if (descriptor->is_final) return refuse(not_initialized, "the descriptor is already finalized");
    Descriptor::Value value{count};
    if (type == descriptor_type) {
        for (const Descriptor* given :
             std::span(static_cast<Descriptor* const*>(elements), static_cast<std::size_t>(count))) {
            if (given == nullptr) return refuse(null_pointer, "a descriptor is null");
            value.descriptors.push_back(std::make_shared<Descriptor>(*given));
        }
    } else if (count > 0) {
        const auto* bytes = static_cast<const std::byte*>(elements);
        value.bytes.assign(bytes, bytes + static_cast<std::size_t>(count) * width_of(type));
    }
    descriptor->values[name] = std::move(value);
    return success;
}

Status cudnnBackendFinalize(Descriptor* descriptor) {
    if (descriptor == nullptr) return refuse(null_pointer, "descriptor == nullptr");
    try {
        const Status status = finalise(*descriptor);
        descriptor->is_final = status == success;
        return status;
    } catch (const std::out_of_range&) {
        return refuse(bad_param, "an attribute is missing or out of range");
    }
}

// An attribute that was never set, such as an engine's notes or knobs, has no elements.
Status cudnnBackendGetAttribute(Descriptor* descriptor, int name, int type, std::int64_t room, std::int64_t* count,
                                void* elements) {
    if (descriptor == nullptr) return refuse(null_pointer, "descriptor == nullptr");
    if (!descriptor->is_final) return refuse(not_finalized, "the descriptor is not finalized");
    const auto found = descriptor->values.find(name);
    const Descriptor::Value value = found != descriptor->values.end() ? found->second : Descriptor::Value();
    const std::int64_t given = elements != nullptr ? std::min(room, value.count) : 0;
    if (count != nullptr) *count = room > 0 && elements != nullptr ? given : value.count;
    if (type != descriptor_type) {
        std::copy_n(value.bytes.begin(), std::min(value.bytes.size(), static_cast<std::size_t>(given) * width_of(type)),
                    static_cast<std::byte*>(elements));
        return success;
    }
    for (std::size_t index = 0; std::cmp_less(index, given) && index < value.descriptors.size(); ++index)
        *static_cast<Descriptor**>(elements)[index] = *value.descriptors[index];
    return success;
}

Status cudnnBackendExecute(Handle* handle, Descriptor* plan, Descriptor* pack) {
    if (plan == nullptr || pack == nullptr) return refuse(null_pointer, "plan == nullptr || variantPack == nullptr");
    if (plan->kind != Kind::plan || pack->kind != Kind::variant_pack) return refuse(bad_param, "wrong descriptor type");
    if (!plan->is_final || !pack->is_final) return refuse(not_finalized, "the descriptor is not finalized");
    const auto workspace = pack->all<void*>(pack_workspace);
    if (engine_of(plan->part(plan_configuration)).workspace > 0 && (workspace.empty() || workspace[0] == nullptr))
        return refuse(null_pointer, "workspace == nullptr");
    const auto pointers = pack->all<void*>(pack_pointers);
    if (pointers.empty()) return refuse(bad_param, "the variant pack has no tensors");
    return launch(handle, kernel_for(graph_of(*plan)), pointers.front(), execution_failed_in_runtime);
}
}

}  // namespace sim::cudnn
