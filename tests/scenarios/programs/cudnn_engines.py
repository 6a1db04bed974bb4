"""Tries each engine that cuDNN suggests for a convolution, and runs the last plan until it fails."""

from ctypes import CDLL, byref, c_int64, c_size_t, c_void_p, create_string_buffer

cudnn, runtime = CDLL("libcudnn.so.9"), CDLL("libcudart.so.13")
HANDLE, INT64, POINTER, DESCRIPTOR = 0, 3, 6, 15  # as in cudnn_graph.h, like the kinds and attributes below


def array(values):
    return (c_int64 * len(values))(*(getattr(value, "value", value) for value in values))


def create(kind):
    cudnn.cudnnBackendCreateDescriptor(kind, byref(descriptor := c_void_p()))
    return descriptor


def finalised(kind, *attributes):
    descriptor = create(kind)
    for name, element_type, *values in attributes:
        cudnn.cudnnBackendSetAttribute(descriptor, name, element_type, c_int64(len(values)), array(values))
    return descriptor, cudnn.cudnnBackendFinalize(descriptor)


def show(what, status):
    cudnn.cudnnGetLastErrorString(message := create_string_buffer(256), c_size_t(256))
    print(what, status, message.value.decode().partition(";")[0])


cudnn.cudnnCreate(byref(handle := c_void_p()))
runtime.cudaMalloc(byref(memory := c_void_p()), c_size_t(1 << 20))
show("empty tensor", finalised(17, (902, INT64, 1, 0))[1])
tensor, _ = finalised(17, (902, INT64, 1, 3, 8, 8))
convolution, _ = finalised(10, (704, DESCRIPTOR, tensor))
graph, _ = finalised(15, (800, HANDLE, handle), (801, DESCRIPTOR, convolution))
heuristics, _ = finalised(4, (201, DESCRIPTOR, graph))
configurations = [create(3) for _ in range(10)]
cudnn.cudnnBackendGetAttribute(
    heuristics, 202, DESCRIPTOR, c_int64(10), byref(found := c_int64()), array(configurations)
)
for configuration in configurations[: found.value]:
    plan, status = finalised(5, (400, HANDLE, handle), (401, DESCRIPTOR, configuration))
    show("plan", status)
pack, _ = finalised(16, (1001, POINTER, memory), (1003, POINTER, memory))
for _ in range(2):
    show("execute", cudnn.cudnnBackendExecute(handle, plan, pack))
    print("wait", runtime.cudaDeviceSynchronize())
show("create", cudnn.cudnnCreate(byref(handle)))
