// Its kernel loops until a flag is set, and nothing sets it.
__global__ void relax(const volatile int* has_converged, float* field) {
    while (*has_converged == 0) field[threadIdx.x] /= 2;
}

int main() {
    int* has_converged = nullptr;
    float* field = nullptr;
    cudaMalloc(&has_converged, sizeof(int));
    cudaMalloc(&field, 64 * sizeof(float));
    cudaMemset(has_converged, 0, sizeof(int));
    relax<<<1, 64>>>(has_converged, field);
    cudaDeviceSynchronize();
}
