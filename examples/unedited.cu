// A program that knows nothing of gridtune, for `gridtune run`: it diffuses a field, and lets
// particles feel each other.
#include <chrono>
#include <cstdio>
#include <vector>

__global__ void diffuse(const float *in, float *out, int side, int radius)
{
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    float sum = 0;
    for (int dy = -radius; dy <= radius; dy++)
        for (int dx = -radius; dx <= radius; dx++)
            sum += in[(y + dy + side) % side * side + (x + dx + side) % side];
    out[y * side + x] = sum / ((2 * radius + 1) * (2 * radius + 1));
}

__global__ void attract(const float *position, float *force, int count)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float sum = 0;
    for (int j = 0; j < count; j++) {
        float distance = position[j] - position[i];
        sum += distance * rsqrtf(distance * distance + 0.01f);
    }
    force[i] = sum;
}

int main()
{
    const int side = 2048, particles = 8192, steps = 200;
    std::vector<float> values(side * side);
    for (size_t i = 0; i < values.size(); i++)
        values[i] = (float)(i * i % 1009);
    size_t bytes = values.size() * sizeof(float);
    float *field[2], *force;
    cudaMalloc(&field[0], bytes);
    cudaMalloc(&field[1], bytes);
    cudaMalloc(&force, particles * sizeof(float));
    cudaMemcpy(field[0], values.data(), bytes, cudaMemcpyHostToDevice);

    auto start = std::chrono::steady_clock::now();
    for (int step = 0; step < steps; step++) {
        diffuse<<<dim3(side / 16, side / 16), dim3(16, 16)>>>(field[step % 2], field[1 - step % 2],
                                                              side, 2);
        attract<<<particles / 1024, 1024>>>(field[step % 2], force, particles);
    }
    float first;
    cudaError_t error = cudaMemcpy(&first, force, sizeof first, cudaMemcpyDeviceToHost);
    std::chrono::duration<double, std::milli> took = std::chrono::steady_clock::now() - start;
    if (error != cudaSuccess) {
        fprintf(stderr, "%s\n", cudaGetErrorString(error));
        return 1;
    }
    printf("%d steps took %.1f ms, and the first particle feels %.6g\n", steps, took.count(),
           first);
}
