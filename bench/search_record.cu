// Records sweeps of short and uneven kernels that are not in the suite, for judging the search by
// replay. Usage: search_record DIRECTORY [KERNEL...]
#include "library.cuh"
#include "search_kernels.cuh"

#include <array>
#include <fstream>
#include <random>
#include <set>
#include <string>

constexpr int rounds = 31;
constexpr int most_items = 1 << 23;

// Keeps the stream busy, so that a group of spans is queued before any of it starts.
__global__ void hold(long long cycles)
{
    for (long long start = clock64(); clock64() - start < cycles;)
        continue;
}

struct candidate {
    gridtune_config config;
    int launches; // in one span
    std::vector<double> times_ms;
};

// One sample each: a span of launches between two events, less what an empty span reads.
static void sample(gridtune_kernel *kernel, const gridtune_call &call, candidate **group, int count)
{
    constexpr int cycles_a_call = 8000;
    constexpr size_t calibrations = 15;
    static std::vector<double> empty_spans;
    static std::vector<cudaEvent_t> events;
    while (int(events.size()) < count + 2)
        check(cudaEventCreate(&events.emplace_back()));
    long long calls = 4;
    for (int i = 0; i < count; i++)
        calls += group[i]->launches + 1;
    hold<<<1, 1, 0, call.stream>>>(calls * cycles_a_call);
    gtune::check(gridtune_launch_config(kernel, &call, &group[0]->config));
    check(cudaEventRecord(events[0], call.stream));
    check(cudaEventRecord(events[1], call.stream));
    for (int i = 0; i < count; i++) {
        for (int launch = 0; launch < group[i]->launches; launch++)
            gtune::check(gridtune_launch_config(kernel, &call, &group[i]->config));
        check(cudaEventRecord(events[i + 2], call.stream));
    }
    check(cudaStreamSynchronize(call.stream));
    float ms;
    check(cudaEventElapsedTime(&ms, events[0], events[1]));
    if (empty_spans.size() < calibrations)
        empty_spans.push_back(ms);
    float empty_ms = median(empty_spans);
    for (int i = 0; i < count; i++) {
        check(cudaEventElapsedTime(&ms, events[i + 1], events[i + 2]));
        group[i]->times_ms.push_back(std::max(ms - empty_ms, ms / 2) / group[i]->launches);
    }
}

static void sample_all(gridtune_kernel *kernel, const gridtune_call &call,
                       std::vector<candidate> &candidates)
{
    constexpr size_t group = 48;
    static std::mt19937 random;
    std::vector<candidate *> order;
    for (candidate &each : candidates)
        order.push_back(&each);
    std::shuffle(order.begin(), order.end(), random);
    for (size_t first = 0; first < order.size(); first += group)
        sample(kernel, call, &order[first], int(std::min(group, order.size() - first)));
}

static std::vector<candidate> sweep(gridtune_kernel *kernel, const gridtune_call &call)
{
    constexpr double span_ms = 0.02;
    size_t count;
    gtune::check(gridtune_candidates(kernel, &call, nullptr, 0, &count));
    std::vector<gridtune_config> configs(count);
    gtune::check(gridtune_candidates(kernel, &call, configs.data(), count, &count));
    std::vector<candidate> candidates;
    for (const gridtune_config &config : configs)
        candidates.push_back({config, 1, {}});
    sample_all(kernel, call, candidates);
    for (candidate &each : candidates) {
        each.launches = std::clamp(int(span_ms / each.times_ms[0] + 0.5), 1, 5);
        each.times_ms.clear();
    }
    for (int round = 0; round < rounds; round++)
        sample_all(kernel, call, candidates);
    return candidates;
}

template <class Items, class Print> static std::string joined(const Items &items, Print print)
{
    std::string text;
    for (const auto &item : items)
        text += (text.empty() ? "" : ",") + print(item);
    return text;
}

static void save(const std::string &directory, const std::string &kernel, int size,
                 const std::vector<candidate> &candidates)
{
    const std::string names[] = {"\"block_size_x\"", "\"block_size_y\"", "\"grid_multiple\"",
                                 "\"y_split\""};
    auto place = [](const gridtune_config &config) {
        return std::array{config.block[0], config.block[1], config.grid_multiple, config.y_split};
    };
    auto whole = [](unsigned value) { return std::to_string(value); };
    auto time = [](double ms) { return std::to_string(ms); };
    std::vector<int> axes;
    std::set<unsigned> values[4];
    for (int axis = 0; axis < 4; axis++) {
        for (const candidate &each : candidates)
            values[axis].insert(place(each.config)[axis]);
        if (values[axis].size() > 1)
            axes.push_back(axis);
    }
    cudaDeviceProp device;
    check(cudaGetDeviceProperties(&device, 0));
    std::ofstream file;
    file.exceptions(std::ios::failbit | std::ios::badbit);
    file.open(directory + "/" + kernel + "-" + whole(size) + ".json");
    file << "{\"device_name\":\"" << device.name << "\",\"kernel_name\":\"" << kernel
         << "\",\"problem_size\":" << size << ",\"tune_params_keys\":["
         << joined(axes, [&](int a) { return names[a]; }) << "],\"tune_params\":{"
         << joined(axes, [&](int a) { return names[a] + ":[" + joined(values[a], whole) + "]"; })
         << "},\"objective\":\"time\",\"cache\":{"
         << joined(candidates,
                   [&](const candidate &each) {
                       auto value = [&](int a) { return whole(place(each.config)[a]); };
                       return "\n\"" + joined(axes, value) + "\":{" +
                              joined(axes, [&](int a) { return names[a] + ":" + value(a); }) +
                              ",\"time\":" + time(median(each.times_ms)) + ",\"times\":[" +
                              joined(each.times_ms, time) + "]}";
                   })
         << "}\n}";
    file.close();
}

static void record_all(const std::string &directory, const std::set<std::string> &chosen)
{
    float *in, *out;
    check(cudaMalloc(&in, most_items * sizeof *in));
    check(cudaMalloc(&out, most_items * sizeof *out));
    check(cudaMemset(out, 0, most_items * sizeof *out));
    fill_randomly<<<1024, 256>>>(most_items, in);
    check(cudaDeviceSynchronize());
    cudaStream_t stream;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    gridtune_options options = GRIDTUNE_OPTIONS_INIT;
    options.cache = ":memory:";
    gridtune *tuner;
    gtune::check(gridtune_open(&options, &tuner));
    for (int step = 0; step < size_count; step++) {
        for (const recorded_kernel &each : recorded_kernels()) {
            if (!chosen.empty() && !chosen.count(each.name))
                continue;
            std::string tag = std::to_string(step);
            gridtune_kernel_desc desc = GRIDTUNE_KERNEL_DESC_INIT;
            desc.name = each.name;
            desc.tag = tag.c_str();
            desc.function = each.function;
            desc.flags = each.flags;
            desc.baseline.block[0] = each.is_square ? 16 : 256;
            desc.baseline.block[1] = each.is_square ? 16 : 1;
            gridtune_kernel *kernel;
            gtune::check(gridtune_register(tuner, &desc, &kernel));
            int size = each.sizes[step];
            void *args[] = {&size, &in, &out};
            gridtune_call call = gridtune_call_1d(size, args, nullptr, 0, stream);
            call.extent[1] = each.is_square ? size : 1;
            save(directory, each.name, size, sweep(kernel, call));
        }
    }
    gridtune_close(tuner);
}

int main(int argc, char **argv)
{
    if (argc < 2)
        return std::fputs("Usage: search_record DIRECTORY [KERNEL...]\n", stderr), 2;
    return run_benchmark([&] { record_all(argv[1], {argv + 2, argv + argc}); });
}
