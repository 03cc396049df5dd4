/* Tunes the matrix product of source_gemm.cu, and prints each new leader with the seconds since the
 * start of registration. peers.py passes the source and its space, and judges the leaders. */
#include "base/clock.h"

#include <gridtune.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct run {
    gridtune_kernel *kernel;
    double started_ms;
    gridtune_config leader;
} run;

static void print_leader(const run *state)
{
    char text[GRIDTUNE_MAX_CONFIG_TEXT];
    gridtune_config_to_text(state->kernel, &state->leader, text, sizeof text);
    printf("%.3f %s\n", (gt_now_ms() - state->started_ms) / 1e3, text);
}

static void note_progress(void *user, const gridtune_result *so_far)
{
    run *state = user;
    if (memcmp(&state->leader, &so_far->config, sizeof state->leader) == 0)
        return;
    state->leader = so_far->config;
    print_leader(state);
}

/* Small whole numbers, whose sums are exact. */
static float *new_matrix(size_t count)
{
    float *host = malloc(count * sizeof *host), *device = NULL;
    for (size_t i = 0; host && i < count; i++)
        host[i] = (float)(1 + i % 7);
    if (!host || cudaMalloc((void **)&device, count * sizeof *host) != cudaSuccess ||
        cudaMemcpy(device, host, count * sizeof *host, cudaMemcpyDefault) != cudaSuccess) {
        fputs("cannot put a matrix on the GPU\n", stderr);
        exit(1);
    }
    free(host);
    return device;
}

static gridtune_status tune(gridtune *tuner, const gridtune_source *source, int n)
{
    size_t count = (size_t)n * (size_t)n;
    float *a = new_matrix(count), *b = new_matrix(count), *c = new_matrix(count);
    gridtune_buffer written = gridtune_out(c, count, GRIDTUNE_F32);
    void *args[] = {(void *)&a, (void *)&b, (void *)&c, &n};
    gridtune_call call = gridtune_call_2d((uint64_t)n, (uint64_t)n, args, &written, 1, NULL);
    gridtune_kernel_desc desc = {.struct_size = sizeof desc, .name = "gemm"};
    run state = {.started_ms = gt_now_ms()};
    gridtune_result result = GRIDTUNE_RESULT_INIT;
    gridtune_tune_options options = {.struct_size = sizeof options,
                                     .result = &result,
                                     .progress = note_progress,
                                     .user = &state};
    gridtune_status status = gridtune_register_source(tuner, &desc, source, &state.kernel);
    if (status == GRIDTUNE_OK)
        status = gridtune_tune(state.kernel, &call, &options);
    if (status != GRIDTUNE_OK)
        return status;
    state.leader = result.config;
    print_leader(&state);
    fprintf(stderr, "%s after compiling %llu builds: %.4f ms, the baseline %.4f ms\n",
            gridtune_outcome_name(result.outcome), (unsigned long long)result.compiled,
            result.time_ms, result.baseline_ms);
    return GRIDTUNE_OK;
}

int main(int argc, char **argv)
{
    if (argc < 5) {
        fputs("Usage: source SIZE TEXT CONSTRAINT PARAMETER...\n", stderr);
        return 2;
    }
    gridtune_source source = {.struct_size = sizeof source,
                              .text = argv[2],
                              .function = "gemm",
                              .constraints = (const char **)argv + 3,
                              .constraint_count = 1,
                              .parameters = (const char **)argv + 4,
                              .parameter_count = (size_t)argc - 4,
                              .block = {"block_size_x", "block_size_y"},
                              .items_per_thread = {"ITEMS_X", "ITEMS_Y"}};
    gridtune *tuner;
    gridtune_status status = gridtune_open(NULL, &tuner);
    if (status == GRIDTUNE_OK)
        status = tune(tuner, &source, (int)strtol(argv[1], NULL, 10));
    gridtune_close(tuner);
    return status != GRIDTUNE_OK;
}
