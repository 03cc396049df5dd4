// The comparison and the protection of undeclared memory, on a real GPU.
#include "fixture.cuh"
#include "support/planted.h"
#include "verify/elements.h"

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <atomic>
#include <random>
#include <thread>

static std::vector<float> uniform(size_t count, float least, float most)
{
    std::mt19937 random(1);
    std::vector<float> values(count);
    for (float &value : values)
        value = std::uniform_real_distribution<float>(least, most)(random);
    return values;
}

// Makes the baseline slow, so that the other block wins unless it is rejected.
__device__ void delay_the_baseline()
{
    for (long long start = clock64(); blockDim.x == 256 && clock64() - start < 40000;)
        continue;
}

template <class... Parameters>
static gridtune_kernel_desc against_512(void (*function)(Parameters...), unsigned flags = 0)
{
    static const unsigned blocks[] = {512};
    gridtune_kernel_desc desc = describe(function, flags);
    desc.blocks = blocks;
    desc.block_count = 1;
    return desc;
}

// ---- The comparison ----

__global__ void copy_answer(size_t words, const unsigned *right, const unsigned *tried,
                            unsigned *out)
{
    delay_the_baseline();
    for (size_t i = thread_index(); i < words; i += thread_count())
        out[i] = blockDim.x == 256 ? right[i] : tried[i];
}

TEST(no_planted_error_wins_and_every_reordered_sum_does)
{
    setenv("GRIDTUNE_CACHE", GRIDTUNE_NO_CACHE, 1);
    logged_tuner t;
    gridtune_kernel *kernel = t.add(against_512(copy_answer));
    std::vector<planted_case> host(1);
    device_array<planted_case> device(host);
    for (int seed = 0; seed < 200; seed++) {
        planted_case &c = host[0];
        plant_error(seed / 2, &c);
        assert_cuda(cudaMemcpy(device.data, &c, sizeof c, cudaMemcpyDefault));
        size_t words = PLANTED_COUNT * gt_type_size(c.type) / 4;
        void *right = &device.data->right, *out = &device.data->before;
        void *tried = seed % 2 ? &device.data->reordered : &device.data->wrong;
        void *args[] = {&words, &right, &tried, &out};
        gridtune_buffer written = gridtune_buffer_of(out, PLANTED_COUNT, c.type, c.role);
        gridtune_call call = gridtune_call_1d(words, args, &written, 1, 0);
        call.keys[0] = seed;
        bool wins = tune(kernel, call).rejected == 0;
        ck_assert_msg(seed % 2 ? wins || c.is_ambiguous : !wins, "%s", c.description);
    }
}

__global__ void masked(size_t n, const float *in, float *out)
{
    delay_the_baseline();
    size_t i = thread_index();
    if (i < n)
        out[i] = i == 12345 ? -1e9f : blockDim.x > 256 ? 0 : in[i];
}

TEST(a_mask_hides_no_zeros)
{
    logged_tuner t;
    size_t n = 1 << 20;
    device_array<float> in(uniform(n, 1, 3)), out(pattern<float>(n));
    gtune::kernel kernel(t.tuner, masked, against_512(masked));
    ck_assert_uint_eq(kernel.tune(n, 0, n, in.data, gtune::out(out.data, n)).config.block[0], 256);
    assert_contains(t.log.c_str(), "differs in 1048575 of 1048576 elements");
}

struct plain_body {
    float x, force, mass;
};
struct typed_body {
    float x, force, mass;
    short ids[2];
};
template <> struct gtune::element<plain_body> : gtune::made_of<GRIDTUNE_F32, 3> {
};
template <> struct gtune::element<typed_body> {
    static inline const gridtune_field fields[] = {gtune::field(&typed_body::x),
                                                   gtune::field(&typed_body::force, 1e-3),
                                                   gtune::field(&typed_body::ids)};
};

// The other block sums backwards, over `share` of the range.
template <class Body> __global__ void forces(int n, float share, Body *bodies)
{
    delay_the_baseline();
    int i = thread_index(), count = blockDim.x == 256 ? n : n * share;
    float force = 0;
    for (int j = 0; i < n && j < count; j++)
        force += (bodies[blockDim.x == 256 ? j : count - 1 - j].x - bodies[i].x) / n;
    if (i < n)
        bodies[i].force = force;
}

template <class Body> static void check_forces(const char *complaint)
{
    logged_tuner t;
    int n = 1024;
    std::vector<Body> host(n);
    std::vector<float> places = uniform(n, -1, 1);
    for (int i = 0; i < n; i++) {
        host[i].x = places[i];
        host[i].mass = 16000;
    }
    device_array<Body> bodies(host);
    gtune::kernel kernel(t.tuner, forces<Body>, against_512(forces<Body>));
    auto all = gtune::inout(bodies.data, n);
    ck_assert_msg(kernel.tune(gtune::extent(n).keyed(1), 0, n, 1.0f, all).rejected == 0, "%s",
                  t.log.c_str());
    ck_assert_uint_eq(kernel.tune(gtune::extent(n).keyed(2), 0, n, 0.5f, all).rejected, 1);
    assert_contains(t.log.c_str(), complaint);
}

TEST(masses_hide_no_error_in_a_force)
{
    check_forces<plain_body>("of 3072 elements");
    check_forces<typed_body>("field 1 of buffer 0");
}

// Signed terms, added in an order that changes from run to run and with the block.
template <class T> __global__ void scatter(size_t n, const float *in, unsigned bins, T *sums)
{
    delay_the_baseline();
    if (thread_index() < n)
        atomicAdd(&sums[(thread_index() * 0x9e3779b97f4a7c15u >> 32) % bins],
                  T(in[thread_index()]) / 3);
}

template <class T> static void check_scatter(unsigned bins, gridtune_role role)
{
    logged_tuner t(GRIDTUNE_MODE_RETUNE);
    size_t n = 1 << 21;
    device_array<float> in(uniform(n, -1, 1));
    device_array<T> sums(pattern<T>(bins));
    gtune::kernel kernel(t.tuner, scatter<T>, against_512(scatter<T>));
    gtune::written<T> written = gtune::inout(sums.data, bins);
    written.buffer.role = role;
    ck_assert_msg(kernel.tune(n, 0, n, in.data, bins, written).rejected == 0, "%u bins: %.900s",
                  bins, t.log.c_str());
}

TEST(atomic_sums_that_cancel_still_pass)
{
    for (unsigned bins : {64u, 4096u, 1u << 16, 1u << 20, 1u << 22}) {
        check_scatter<float>(bins, GRIDTUNE_ZEROED);
        check_scatter<float>(bins, GRIDTUNE_INOUT);
        check_scatter<double>(bins, GRIDTUNE_ZEROED);
    }
}

// The other block adds each row backwards, and leaves out `dropped` columns.
template <class T>
__global__ void row_totals(int rows, int columns, int dropped, const float *in, T *totals)
{
    for (int i = 0; i <= columns / 64; i++)
        delay_the_baseline();
    size_t row = thread_index();
    int count = blockDim.x == 256 ? columns : columns - dropped;
    float total = 0;
    for (int i = 0; i < count && row < rows; i++)
        total += in[(blockDim.x == 256 ? i : count - 1 - i) * rows + row];
    if (row < rows)
        totals[row] = total;
}

template <class T> static void check_row_totals(int columns)
{
    logged_tuner t(GRIDTUNE_MODE_RETUNE);
    int rows = 512;
    device_array<float> in(uniform(size_t(rows) * columns, 0, 1));
    device_array<T> totals(pattern<T>(rows));
    gtune::kernel kernel(t.tuner, row_totals<T>, against_512(row_totals<T>));
    for (int dropped : {0, 3}) {
        gridtune_result result = kernel.tune(gtune::extent(rows).keyed(dropped), 0, rows, columns,
                                             dropped, in.data, gtune::out(totals.data, rows));
        ck_assert_msg(result.rejected == (dropped > 0), "%d of %d: %.900s", dropped, columns,
                      t.log.c_str());
    }
    assert_contains(t.log.c_str(), "lean one way");
}

TEST(sums_that_drop_columns_lose_and_reordered_ones_pass)
{
    check_row_totals<__nv_bfloat16>(255);
    check_row_totals<__half>(2047);
    check_row_totals<float>(65535);
}

// ---- Undeclared memory ----

__device__ unsigned counter;

struct arrays {
    size_t n;
    const float *x;
    float *y, *total;
    float **table;
    bool counts;
    size_t first; // of the totals
};

__global__ void doubles_and_counts(arrays a)
{
    size_t i = thread_index();
    if (i >= a.n)
        return;
    a.y[i] = 2 * a.x[i];
    if (a.total)
        a.total[a.first + i] += 1;
    if (a.table)
        a.table[1][i] += 1;
    if (a.counts && i == 0)
        counter++;
}

enum {
    BY_ARGUMENT,
    HALF_DECLARED,
    BY_VARIABLE,
    BY_TABLE,
    STREAM_ORDERED,
    PINNED,
    MANAGED,
    FAR_INSIDE,
    WAYS
};

struct misdeclared {
    static constexpr size_t n = 100003;
    device_array<float> x{pattern<float>(n)}, y{pattern<float>(n, -1)}, total{pattern<float>(n)};
    device_array<float *> table{{nullptr, total.data}};
    arrays a = {n, x.data, y.data, nullptr, nullptr, false, 0};
    size_t declared = n;
    const char *place;

    explicit misdeclared(int way)
    {
        static const char *const places[] = {
            "at byte 24 of argument 0", "at byte 16 of argument 0 + 200000 bytes",
            "4 bytes at variable counter", "at a pointer reached through byte 32 of argument 0",
            "at byte 24 of argument 0"};
        place = places[std::min<int>(way, STREAM_ORDERED)];
        a.total = way == BY_ARGUMENT ? total.data : nullptr;
        declared = way == HALF_DECLARED ? 50000 : n;
        a.counts = way == BY_VARIABLE;
        a.table = way == BY_TABLE ? table.data : nullptr;
        size_t bytes = n * sizeof(float);
        a.first = way == FAR_INSIDE ? size_t(1) << 28 : 0;
        if (way == STREAM_ORDERED)
            assert_cuda(cudaMallocAsync(&a.total, bytes, 0));
        if (way == PINNED)
            assert_cuda(cudaMallocHost(&a.total, bytes));
        if (way == MANAGED)
            assert_cuda(cudaMallocManaged(&a.total, bytes));
        if (way == FAR_INSIDE)
            assert_cuda(cudaMalloc(&a.total, a.first * sizeof(float) + bytes));
        if (way >= STREAM_ORDERED)
            assert_cuda(cudaMemsetAsync(a.total + a.first, 0, bytes, 0));
    }

    auto argument() const { return gtune::with_buffers(a, gtune::out(a.y, declared)); }

    std::vector<float> state() const
    {
        std::vector<float> all = y.read(), totals(n + 1);
        assert_cuda(cudaMemcpy(totals.data(), a.total ? a.total + a.first : total.data,
                               n * sizeof(float), cudaMemcpyDefault));
        assert_cuda(cudaMemcpyFromSymbol(&totals[n], counter, sizeof counter));
        all.insert(all.end(), totals.begin(), totals.end());
        return all;
    }
};

static gridtune_status status_of_tuning(const gtune::kernel<arrays> &kernel, misdeclared &data)
try {
    kernel.tune(data.n, 0, data.argument());
    return GRIDTUNE_OK;
} catch (const gtune::error &error) {
    return error.status();
}

template <auto Kernel>
static cudaError_t launch_as_planned(const gridtune_call *call, const gridtune_plan *plan) noexcept
{
    cudaLaunchKernel((const void *)Kernel, plan->grid, plan->block, plan->args, 0, call->stream);
    return cudaGetLastError();
}

TEST(undeclared_writes_are_named_audited_or_found_and_never_stay)
{
    for (int way = 0; way < WAYS; way++) {
        logged_tuner warning(GRIDTUNE_MODE_RETUNE), finding(GRIDTUNE_MODE_RETUNE);
        setenv("GRIDTUNE_AUDIT", "1", 1);
        logged_tuner auditing(GRIDTUNE_MODE_RETUNE);
        unsetenv("GRIDTUNE_AUDIT");
        misdeclared data(way);
        std::vector<float> before = data.state();

        assert_status(status_of_tuning({auditing.tuner, "k", doubles_and_counts, 256}, data),
                      GRIDTUNE_ERROR_UNDECLARED);
        assert_contains(gridtune_last_error(), data.place);
        ck_assert_msg(data.state() == before, "way %d", way);

        gtune::desc opaque = gtune::desc("k", 256).launcher(launch_as_planned<doubles_and_counts>);
        assert_status(status_of_tuning({warning.tuner, doubles_and_counts, opaque}, data),
                      GRIDTUNE_ERROR_UNDECLARED);
        assert_contains(gridtune_last_error(), data.place);
        ck_assert_msg(data.state() == before, "way %d", way);

        gtune::kernel finds(finding.tuner, "k", doubles_and_counts, 256, GRIDTUNE_FIND_BUFFERS);
        gridtune_result result = finds.tune(data.n, 0, data.a);
        ck_assert_msg(result.verified && result.rejected == 0, "%.900s", finding.log.c_str());
        ck_assert_msg(data.state() == before, "way %d", way);

        warning.log.clear();
        assert_ok(status_of_tuning({warning.tuner, "k", doubles_and_counts, 256}, data));
        assert_contains(warning.log.c_str(), data.place);
        ck_assert_msg(data.state() == before, "way %d", way);
    }
}

__global__ void tick(unsigned *ticks)
{
    atomicAdd(ticks ? ticks : &counter, 1);
}

// Another thread counts on a stream of its own, with pauses, for as long as this lives.
struct ticker {
    std::atomic<unsigned> count{0};
    std::atomic<bool> is_done{false};
    std::thread thread;

    ticker(unsigned *ticks, int pause_us)
    {
        thread = std::thread([this, ticks, pause_us] {
            cudaStream_t stream;
            cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
            for (; !is_done; std::this_thread::sleep_for(std::chrono::microseconds(pause_us))) {
                tick<<<1, 1, 0, stream>>>(ticks);
                cudaStreamSynchronize(stream);
                count++;
            }
        });
        while (count == 0)
            std::this_thread::yield();
    }
    unsigned stop()
    {
        is_done = true;
        thread.join();
        return count;
    }
};

__global__ void doubles_and_ages(size_t n, const float *in, float *out, float *ages)
{
    size_t i = thread_index();
    if (i < n)
        out[i] = 2 * in[i];
    if (i < n && ages)
        ages[i] += 1;
}

// All of it lies in one pool. The first bit is a launcher, and the second a forgotten buffer.
TEST(no_write_of_another_stream_is_undone)
{
    size_t n = 1 << 18;
    for (int way = 0; way < 12; way++) {
        logged_tuner t(GRIDTUNE_MODE_RETUNE);
        std::vector<float> expected = pattern<float>(4 * n);
        expected.back() = 0;
        device_array<float> pool(expected);
        gtune::desc desc("k", 256);
        desc.launcher(way & 1 ? launch_as_planned<doubles_and_ages> : nullptr);
        gtune::kernel kernel(t.tuner, doubles_and_ages, desc);
        ticker other((unsigned *)&pool.data[4 * n - 1], way / 4 * way / 4 * 300);
        gridtune_status status = GRIDTUNE_OK;
        try {
            kernel.tune(n, 0, n, pool.data, gtune::out(pool.data + n, n),
                        way & 2 ? pool.data + 2 * n : nullptr);
        } catch (const gtune::error &error) {
            status = error.status();
        }
        unsigned ticks = other.stop();
        memcpy(&expected.back(), &ticks, sizeof ticks);
        assert_status(status, way % 4 == 3 ? GRIDTUNE_ERROR_UNDECLARED : GRIDTUNE_OK);
        ck_assert_msg(memcmp(pool.read().data(), expected.data(), 4 * n * sizeof(float)) == 0,
                      "way %d: %.900s", way, t.log.c_str());
    }
}

__global__ void doubles_and_ticks(size_t n, const float *in, float *out)
{
    if (thread_index() < n)
        out[thread_index()] = 2 * in[thread_index()];
    if (thread_index() == 0)
        atomicAdd(&counter, 1);
}

TEST(a_variable_that_another_stream_writes_too_is_refused)
{
    logged_tuner t;
    doubling data(10007);
    gridtune_kernel *kernel = t.add(describe(doubles_and_ticks));
    ticker other(nullptr, 100);
    gridtune_status status = gridtune_tune(kernel, &data.call, nullptr);
    unsigned ticks = other.stop(), counted;
    assert_status(status, GRIDTUNE_ERROR_UNDECLARED);
    assert_contains(gridtune_last_error(), "and so does other work");
    assert_cuda(cudaMemcpyFromSymbol(&counted, counter, sizeof counter));
    ck_assert_uint_eq(counted, ticks);
    data.assert_untouched();
}

// Only the baseline is slow, so that every other block is checked.
__global__ void doubles_and_notes(size_t n, const float *in, float *out, bool each_thread,
                                  int *notes)
{
    delay_the_baseline();
    for (size_t i = thread_index(); i < n; i += thread_count())
        out[i] = 2 * in[i];
    notes[each_thread ? thread_index() : blockIdx.x] = 9;
}

// The scratch has room for the baseline's grid: for its blocks, for its threads, and with a
// launcher.
LOOP_TEST(an_overrun_of_the_scratch_reaches_no_other_allocation, 0, 3)
{
    logged_tuner t(GRIDTUNE_MODE_TUNE, GRIDTUNE_EFFORT_EXHAUSTIVE);
    doubling data(1 << 22);
    size_t count = _i == 1 ? 256 * 256 : 256;
    device_array<int> notes(pattern<int>(count)), next(pattern<int>(1 << 17));
    gtune::desc desc = gtune::desc("k", 256, GRIDTUNE_GRID_STRIDE).grid(256);
    desc.launcher(_i == 2 ? launch_as_planned<doubles_and_notes> : nullptr);
    gtune::kernel kernel(t.tuner, doubles_and_notes, desc);
    auto use = [&](const gridtune_call &call) {
        assert_status(gridtune_tune(kernel.get(), &call, nullptr),
                      _i == 2 ? GRIDTUNE_ERROR_UNDECLARED : GRIDTUNE_OK);
        return gridtune_launch(kernel.get(), &call);
    };
    kernel.with_call(gtune::call(data.n, 0), use, data.n, data.in.data,
                     gtune::out(data.out.data, data.n), _i == 1, gtune::scratch(notes.data, count));
    assert_contains(t.log.c_str(), "argument 4 + ");
    ck_assert(next.read() == pattern<int>(next.count));
    data.assert_doubled();
}

__global__ void sums_or_spoils(size_t n, float *in, bool spoils, double *sum)
{
    delay_the_baseline();
    if (thread_index() < n && thread_index() % 64 == 0)
        atomicAdd(sum, in[thread_index()] / 3.0);
    if (spoils && blockDim.x != 256 && thread_index() == 1)
        in[1] = 0;
}

TEST(a_candidate_that_writes_a_found_input_is_rejected_and_undone)
{
    logged_tuner t;
    size_t n = 1 << 16;
    std::vector<float> input(n, 3);
    device_array<float> in(input);
    device_array<double> sum(std::vector<double>{5});
    gtune::kernel kernel(t.tuner, sums_or_spoils,
                         against_512(sums_or_spoils, GRIDTUNE_FIND_BUFFERS));
    for (bool spoils : {false, true}) {
        gtune::extent size = gtune::extent(n).keyed(spoils);
        ck_assert_uint_eq(kernel.tune(size, 0, n, in.data, spoils, sum.data).rejected, spoils);
        ck_assert(in.read() == input && sum.read()[0] == 5);
    }
    assert_contains(t.log.c_str(), "left alone are written, first at argument 1 + 4 bytes");
}
