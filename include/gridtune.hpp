// gridtune for C++17: RAII, exceptions, and arguments checked against the kernel's signature.
//
//   gtune::launch(scale_kernel, grid, block, 0, stream, n, 2.0f, x);
//
// That one line tunes variants that gridtune derives. Or declare what the kernel tolerates:
//
//   gtune::tuner tuner;
//   gtune::kernel scale(tuner, "scale", scale_kernel, 256, GRIDTUNE_GRID_STRIDE);
//   scale.tune(n, stream, n, 2.0f, gtune::inout(x, n));
//   scale.launch(n, stream, n, 2.0f, x);
//
// An argument that the kernel writes is wrapped in out, inout, zeroed or scratch, which declares
// the buffer and passes the pointer. A launch needs only the zeroed ones wrapped. For everything
// else, get() gives the handles of gridtune.h. (The name gridtune is taken by the C type.)
#ifndef GRIDTUNE_HPP
#define GRIDTUNE_HPP

#if __cplusplus < 201703L
#error "gridtune.hpp needs C++17; gridtune.h does not"
#else

#include <gridtune.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <memory>
#include <stdexcept>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

struct __half;
struct __half2;
struct __nv_bfloat16;
struct __nv_bfloat162;

namespace gtune
{

class error : public std::runtime_error
{
public:
    error(gridtune_status status, const char *message) : runtime_error(message), status_(status) {}
    gridtune_status status() const noexcept { return status_; }

private:
    gridtune_status status_;
};

inline void check(gridtune_status status)
{
    if (status != GRIDTUNE_OK)
        throw error(status, gridtune_last_error());
}

// Must outlive its kernels.
class tuner
{
public:
    tuner() : tuner(GRIDTUNE_OPTIONS_INIT) {}
    explicit tuner(const gridtune_options &options)
    {
        gridtune *opened = nullptr;
        check(gridtune_open(&options, &opened));
        handle_.reset(opened);
    }
    void flush() { check(gridtune_flush(get())); }
    gridtune *get() const noexcept { return handle_.get(); }

private:
    std::unique_ptr<gridtune, void (*)(gridtune *)> handle_{nullptr, gridtune_close};
};

// What a T is made of: `lanes` elements of `type`. For a struct of your own, write:
//   template <> struct gtune::element<body> : gtune::made_of<GRIDTUNE_F32, 6> {};
// or, to give each field its own type and tolerance:
//   template <> struct gtune::element<body> {
//       static inline const gridtune_field fields[] = {gtune::field(&body::id),
//                                                      gtune::field(&body::force, 1e-3)};
//   };
template <class T, class = void> struct element {
    static_assert(!std::is_const_v<T>, "a buffer that the kernel writes cannot be const");
    static_assert(std::is_const_v<T>,
                  "say what this type is made of: template <> struct "
                  "gtune::element<T> : gtune::made_of<GRIDTUNE_F32, lanes> {};");
    static constexpr gridtune_type type = GRIDTUNE_U8;
    static constexpr unsigned lanes = 0;
};

template <gridtune_type Type, unsigned Lanes = 1> struct made_of {
    static constexpr gridtune_type type = Type;
    static constexpr unsigned lanes = Lanes;
};

namespace detail
{
template <class T> constexpr gridtune_type integer_type()
{
    constexpr bool sign = std::is_signed_v<T>;
    return sizeof(T) == 1   ? (sign ? GRIDTUNE_I8 : GRIDTUNE_U8)
           : sizeof(T) == 2 ? (sign ? GRIDTUNE_I16 : GRIDTUNE_U16)
           : sizeof(T) == 4 ? (sign ? GRIDTUNE_I32 : GRIDTUNE_U32)
                            : (sign ? GRIDTUNE_I64 : GRIDTUNE_U64);
}
} // namespace detail

template <class T>
struct element<T, std::enable_if_t<std::is_integral_v<T> && !std::is_const_v<T>>>
    : made_of<detail::integer_type<T>()> {
};

// double4 has several names, which differ between toolkits.
template <class T>
struct element<T, std::enable_if_t<sizeof(T) == 4 * sizeof(double) && !std::is_const_v<T> &&
                                   std::is_same_v<std::tuple<decltype(T::x), decltype(T::y),
                                                             decltype(T::z), decltype(T::w)>,
                                                  std::tuple<double, double, double, double>>>>
    : made_of<GRIDTUNE_F64, 4> {
};

#define GRIDTUNE_ELEMENT(T, type, lanes)                                                           \
    template <> struct element<T> : made_of<GRIDTUNE_##type, lanes> {                              \
    }
GRIDTUNE_ELEMENT(__half, F16, 1);
GRIDTUNE_ELEMENT(__half2, F16, 2);
GRIDTUNE_ELEMENT(__nv_bfloat16, BF16, 1);
GRIDTUNE_ELEMENT(__nv_bfloat162, BF16, 2);
GRIDTUNE_ELEMENT(float, F32, 1);
GRIDTUNE_ELEMENT(float2, F32, 2);
GRIDTUNE_ELEMENT(float3, F32, 3);
GRIDTUNE_ELEMENT(float4, F32, 4);
GRIDTUNE_ELEMENT(double, F64, 1);
GRIDTUNE_ELEMENT(double2, F64, 2);
GRIDTUNE_ELEMENT(double3, F64, 3);
GRIDTUNE_ELEMENT(uchar4, U8, 4);
GRIDTUNE_ELEMENT(int2, I32, 2);
GRIDTUNE_ELEMENT(int3, I32, 3);
GRIDTUNE_ELEMENT(int4, I32, 4);
GRIDTUNE_ELEMENT(uint2, U32, 2);
GRIDTUNE_ELEMENT(uint3, U32, 3);
GRIDTUNE_ELEMENT(uint4, U32, 4);
#undef GRIDTUNE_ELEMENT

// For element<T>::fields. The member may be an array or a vector. A tolerance of 0 is the default.
template <class T, class Member> gridtune_field field(Member T::*member, double tolerance = 0)
{
    using item = std::remove_all_extents_t<Member>;
    alignas(T) static const char storage[sizeof(T)] = {};
    const void *address = std::addressof(reinterpret_cast<const T *>(storage)->*member);
    gridtune_field made =
        gridtune_field_of(static_cast<const char *>(address) - storage, element<item>::type);
    made.count = sizeof(Member) / (sizeof(item)) * element<item>::lanes;
    made.tolerance = tolerance;
    return made;
}

namespace detail
{
template <class T, class = void> inline constexpr bool has_fields = false;
template <class T>
inline constexpr bool has_fields<T, std::void_t<decltype(element<T>::fields)>> = true;

template <class T> gridtune_buffer buffer_of(T *data, uint64_t count, gridtune_role role)
{
    if constexpr (has_fields<T>)
        return gridtune_structs(data, count, sizeof(T), role, element<T>::fields,
                                std::size(element<T>::fields));
    else
        return gridtune_buffer_of(data, count * element<T>::lanes, element<T>::type, role);
}
} // namespace detail

// A pointer argument, with the declaration of what the kernel writes through it.
template <class T> struct written {
    gridtune_buffer buffer;

    operator T *() const noexcept { return static_cast<T *>(buffer.data); }
    written pitched(uint64_t rows, size_t pitch) const
    {
        return {gridtune_pitched(buffer, rows, pitch)};
    }
    written tolerance(double value) const
    {
        written copy = *this;
        copy.buffer.tolerance = value;
        return copy;
    }
};

// `count` is in Ts.
template <class T> written<T> out(T *data, uint64_t count)
{
    return {detail::buffer_of(data, count, GRIDTUNE_OUT)};
}
template <class T> written<T> inout(T *data, uint64_t count)
{
    return {detail::buffer_of(data, count, GRIDTUNE_INOUT)};
}
template <class T> written<T> zeroed(T *data, uint64_t count)
{
    return {detail::buffer_of(data, count, GRIDTUNE_ZEROED)};
}
template <class T> written<T> scratch(T *data, uint64_t count)
{
    return {gridtune_scratch(data, count * sizeof(T))};
}

// Any other argument, with the declarations of what the kernel writes through the pointers in it.
template <class T, size_t Count> struct holder {
    T value;
    gridtune_buffer buffers[Count];

    operator const T &() const noexcept { return value; }
};

// For a struct argument: gtune::with_buffers(mesh, gtune::inout(mesh.x, n), gtune::out(mesh.f, n)).
template <class T, class First, class... Rest>
holder<T, 1 + sizeof...(Rest)> with_buffers(T value, written<First> first, written<Rest>... rest)
{
    return {std::move(value), {first.buffer, rest.buffer...}};
}

namespace detail
{
// The buffers that an argument declares.
template <class T> struct declared {
    static constexpr size_t count = 0;
    static const gridtune_buffer *in(const T &) { return nullptr; }
};
template <class T> struct declared<written<T>> {
    static constexpr size_t count = 1;
    static const gridtune_buffer *in(const written<T> &argument) { return &argument.buffer; }
};
template <class T, size_t Count> struct declared<holder<T, Count>> {
    static constexpr size_t count = Count;
    static const gridtune_buffer *in(const holder<T, Count> &argument) { return argument.buffers; }
};

template <class T> gridtune_buffer *append_buffers(gridtune_buffer *end, const T &argument)
{
    return std::copy_n(declared<T>::in(argument), declared<T>::count, end);
}

template <class T> const T &value_of(const T &argument)
{
    return argument;
}
template <class T, size_t Count> const T &value_of(const holder<T, Count> &argument)
{
    return argument.value;
}

template <class T> bool is_bare(const T &)
{
    return declared<T>::count == 0;
}

template <class T> bool is_zeroed(const T &argument)
{
    const gridtune_buffer *first = declared<T>::in(argument);
    return std::any_of(first, first + declared<T>::count,
                       [](const gridtune_buffer &each) { return each.role == GRIDTUNE_ZEROED; });
}

// A bit for each of the last 64 values that is true.
template <class... Bools> uint64_t as_bits(Bools... values)
{
    uint64_t bits = 0;
    ((bits = bits << 1 | values), ...);
    return bits;
}
} // namespace detail

// The size of a launch: n, {width, height} or {x, y, z}.
struct extent {
    template <class X, class Y = int, class Z = int,
              class = std::enable_if_t<std::is_integral_v<std::common_type_t<X, Y, Z>>>>
    extent(X along_x, Y along_y = 1, Z along_z = 1)
        : x(side(along_x)), y(side(along_y)), z(side(along_z))
    {
    }
    extent(dim3 size) : x(size.x), y(size.y), z(size.z) {}

    // Adds values that the winner depends on, but the grid does not: extent(rows).keyed(columns).
    template <class... Keys> extent keyed(Keys... values) const
    {
        static_assert(sizeof...(Keys) <= GRIDTUNE_MAX_KEYS, "there are too many keys");
        extent copy = *this;
        copy.keys = {static_cast<int64_t>(values)...};
        return copy;
    }

    uint64_t x, y, z;
    std::array<int64_t, GRIDTUNE_MAX_KEYS> keys = {};

private:
    template <class T> static uint64_t side(T value)
    {
        if constexpr (std::is_signed_v<T>)
            if (value < 0)
                throw error(GRIDTUNE_ERROR_INVALID, "an extent is negative");
        return static_cast<uint64_t>(value);
    }
};

// A descriptor in one expression: gtune::desc("sum", 256).shared_per_thread(8).max_threads(512).
// `block` is the one that the program launches today, or GRIDTUNE_ANY_BLOCK. gridtune.h explains
// the fields.
class desc
{
public:
    desc(const char *name, dim3 block, unsigned flags = 0)
    {
        fields_.name = name;
        fields_.flags = flags;
        fields_.baseline.block[0] = block.x;
        fields_.baseline.block[1] = block.y;
        fields_.baseline.block[2] = block.z;
    }

#define GRIDTUNE_SETTER(field)                                                                     \
    desc &field(decltype(gridtune_kernel_desc::field) value)                                       \
    {                                                                                              \
        fields_.field = value;                                                                     \
        return *this;                                                                              \
    }
    GRIDTUNE_SETTER(dimensions)
    GRIDTUNE_SETTER(threads_per_item)
    GRIDTUNE_SETTER(shared_fixed)
    GRIDTUNE_SETTER(shared_per_thread)
    GRIDTUNE_SETTER(size_multiple)
    GRIDTUNE_SETTER(max_blocks)
    GRIDTUNE_SETTER(min_threads)
    GRIDTUNE_SETTER(max_threads)
    GRIDTUNE_SETTER(thread_step)
    GRIDTUNE_SETTER(min_resident_blocks)
    GRIDTUNE_SETTER(prepare)
    GRIDTUNE_SETTER(launcher)
    GRIDTUNE_SETTER(version)
    GRIDTUNE_SETTER(tag)
#undef GRIDTUNE_SETTER

    // The baseline's grid, where it does not cover the extent.
    desc &grid(unsigned blocks)
    {
        fields_.baseline_blocks = blocks;
        return *this;
    }
    desc &grid_multiple(unsigned blocks_per_sm)
    {
        fields_.baseline.grid_multiple = blocks_per_sm;
        return *this;
    }
    desc &y_split(unsigned slices)
    {
        fields_.baseline.y_split = slices;
        return *this;
    }

    desc &items_per_thread(unsigned x, unsigned y = 1, unsigned z = 1)
    {
        fields_.items_per_thread[0] = x;
        fields_.items_per_thread[1] = y;
        fields_.items_per_thread[2] = z;
        return *this;
    }

    template <size_t Count> desc &variants(const gridtune_variant (&list)[Count])
    {
        fields_.variants = list;
        fields_.variant_count = Count;
        return *this;
    }

    operator gridtune_kernel_desc() const
    {
        return fields_;
    }

private:
    gridtune_kernel_desc fields_ = GRIDTUNE_KERNEL_DESC_INIT;
};

// What stream 0 means is fixed when a file is compiled, so files that differ in that must not share
// one copy of this code.
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
inline namespace per_thread_stream
#else
inline namespace legacy_stream
#endif
{

// For launch_call and tune_call: a call to add shared bytes or attributes to. Its arguments
// and buffers are set at the launch.
inline gridtune_call call(extent size, cudaStream_t stream)
{
    gridtune_call made = gridtune_call_3d(size.x, size.y, size.z, nullptr, nullptr, 0, stream);
    std::copy(size.keys.begin(), size.keys.end(), made.keys);
    return made;
}

template <class... Parameters> class kernel
{
public:
    using function = void (*)(Parameters...);

    // Launching fails until a registered kernel is assigned to it.
    kernel() = default;

    kernel(tuner &owner, const char *name, function global, dim3 block, unsigned flags = 0)
        : kernel(owner, global, desc(name, block, flags))
    {
    }

    // If the descriptor has variants, `global` only gives their signature.
    kernel(tuner &owner, function global, gridtune_kernel_desc described)
    {
        if (!described.variants)
            described.function = GRIDTUNE_FUNCTION(global);
        check(gridtune_register(owner.get(), &described, &handle_));
    }

    template <class... Arguments>
    void launch(extent size, cudaStream_t stream, const Arguments &...arguments) const
    {
        launch_call(call(size, stream), arguments...);
    }

    template <class... Arguments>
    void launch_call(const gridtune_call &start, const Arguments &...arguments) const
    {
        check_zeroed(arguments...);
        with_call(
            start, [&](const gridtune_call &whole) { return gridtune_launch(handle_, &whole); },
            arguments...);
    }

    template <class... Arguments>
    gridtune_result tune(extent size, cudaStream_t stream, const Arguments &...arguments) const
    {
        return tune_call(call(size, stream), GRIDTUNE_TUNE_OPTIONS_INIT, arguments...);
    }

    template <class... Arguments>
    gridtune_result tune_call(const gridtune_call &start, gridtune_tune_options options,
                              const Arguments &...arguments) const
    {
        gridtune_result result = GRIDTUNE_RESULT_INIT;
        options.result = &result;
        note_zeroed(arguments...);
        with_call(
            start,
            [&](const gridtune_call &whole) { return gridtune_tune(handle_, &whole, &options); },
            arguments...);
        return result;
    }

    // Hands the finished call to `use`, which returns a status: for the rest of gridtune.h.
    template <class Use, class... Arguments>
    static void with_call(gridtune_call whole, Use use, const Arguments &...arguments)
    {
        // Nothing more is compiled after a mistake, so that its message is the only one.
        constexpr bool counted = sizeof...(Arguments) == sizeof...(Parameters);
        static_assert(counted, "the number of arguments is not the kernel's");
        if constexpr (counted)
            if constexpr ((fits<Arguments, Parameters>::value && ...))
                pack_and_use(whole, use, arguments...);
    }

    gridtune_kernel *get() const noexcept { return handle_; }

private:
    template <class...> friend class two_pass;

    template <class... Arguments> void note_zeroed(const Arguments &...arguments) const
    {
        *tuned_as_zeroed_ |= detail::as_bits(detail::is_zeroed(arguments)...);
    }

    template <class... Arguments> void check_zeroed(const Arguments &...arguments) const
    {
        if (*tuned_as_zeroed_ & detail::as_bits(detail::is_bare(arguments)...))
            throw error(GRIDTUNE_ERROR_UNDECLARED,
                        "an argument that was tuned as zeroed is launched bare, so it would not be "
                        "cleared; wrap it in gtune::zeroed, or in gtune::inout to add to it");
    }

    template <class Argument, class Parameter>
    struct fits : std::is_convertible<const Argument &, Parameter> {
        static_assert(
            std::is_convertible_v<const Argument &, Parameter>,
            "an argument does not convert to the kernel's parameter (for NULL, write nullptr)");
    };

    template <class Use, class... Arguments>
    static void pack_and_use(gridtune_call whole, Use use, const Arguments &...arguments)
    {
        std::tuple<Parameters...> values(detail::value_of(arguments)...);
        gridtune_buffer buffers[(1 + ... + detail::declared<Arguments>::count)], *end = buffers;
        ((end = detail::append_buffers(end, arguments)), ...);
        whole.buffers = buffers;
        whole.buffer_count = static_cast<size_t>(end - buffers);
        std::apply(
            [&](Parameters &...value) {
                void *addresses[] = {std::addressof(value)..., nullptr};
                whole.args = addresses;
                check(use(whole));
            },
            values);
    }

    gridtune_kernel *handle_ = nullptr;
    std::shared_ptr<std::atomic<uint64_t>> tuned_as_zeroed_ =
        std::make_shared<std::atomic<uint64_t>>(0);
};

template <class... Parameters>
kernel(tuner &, const char *, void (*)(Parameters...), dim3, unsigned = 0) -> kernel<Parameters...>;
template <class... Parameters>
kernel(tuner &, void (*)(Parameters...), gridtune_kernel_desc) -> kernel<Parameters...>;

// The type for a __global__ function, to declare a member with: gtune::kernel_for<scale> scale_;
template <auto Global>
using kernel_for = decltype(kernel(std::declval<tuner &>(), Global, gridtune_kernel_desc()));

// Replaces global<<<grid, block, shared_bytes, stream>>>(arguments...), and returns CUDA's error.
// gridtune_launch_kernel in gridtune.h says how it is tuned.
template <class... Parameters, class... Arguments>
cudaError_t launch(void (*global)(Parameters...), dim3 grid, dim3 block, size_t shared_bytes,
                   cudaStream_t stream, const Arguments &...arguments)
{
    cudaError_t result = cudaSuccess;
    auto use = [&](const gridtune_call &packed) {
        result = gridtune_launch_kernel(reinterpret_cast<const void *>(global), grid, block,
                                        packed.args, shared_bytes, stream);
        return GRIDTUNE_OK;
    };
    kernel<Parameters...>::with_call(gridtune_call(), use, arguments...);
    return result;
}

// A kernel that leaves one result for each block, tuned together with the pass that combines them.
// `second` is with_buffers(queue, out(total, 1)), where queue(grid, stream) launches that pass for
// the first one's grid, on the stream that it is given, and throws nothing.
template <class... Parameters> class two_pass
{
public:
    two_pass() = default;
    two_pass(tuner &owner, void (*first)(Parameters...), gridtune_kernel_desc described)
    {
        described.launcher = launch_both;
        first_ = kernel<Parameters...>(owner, first, described);
        for (size_t i = 0; described.variants && i < described.variant_count; i++)
            hosts_.push_back(described.variants[i].function.host);
        if (hosts_.empty())
            hosts_.push_back(reinterpret_cast<const void *>(first));
    }

    template <class Queue, size_t Count, class... Arguments>
    void launch(extent size, cudaStream_t stream, const holder<Queue, Count> &second,
                const Arguments &...arguments) const
    {
        first_.check_zeroed(arguments...);
        with_call(
            call(size, stream), second,
            [&](const gridtune_call &whole) { return gridtune_launch(get(), &whole); },
            arguments...);
    }

    template <class Queue, size_t Count, class... Arguments>
    gridtune_result tune(extent size, cudaStream_t stream, const holder<Queue, Count> &second,
                         const Arguments &...arguments) const
    {
        gridtune_result result = GRIDTUNE_RESULT_INIT;
        gridtune_tune_options options = GRIDTUNE_TUNE_OPTIONS_INIT;
        options.result = &result;
        first_.note_zeroed(arguments...);
        with_call(
            call(size, stream), second,
            [&](const gridtune_call &whole) { return gridtune_tune(get(), &whole, &options); },
            arguments...);
        return result;
    }

    gridtune_kernel *get() const noexcept { return first_.get(); }

private:
    struct second_pass {
        void (*run)(const void *queue, dim3 grid, cudaStream_t stream);
        const void *queue;
        const void *const *hosts;
    };

    static cudaError_t launch_both(const gridtune_call *whole, const gridtune_plan *plan) noexcept
    {
        const auto *second = static_cast<const second_pass *>(whole->user);
        if (!second)
            return cudaErrorInvalidValue;
        // Older runtimes launch only a host address.
        const void *host = second->hosts[plan->config->variant];
        if (cudaLaunchKernel(host ? host : plan->function, plan->grid, plan->block, plan->args,
                             plan->shared_bytes, whole->stream) == cudaSuccess)
            second->run(second->queue, plan->grid, whole->stream);
        return cudaGetLastError();
    }

    template <class Queue, size_t Count, class Use, class... Arguments>
    void with_call(gridtune_call start, const holder<Queue, Count> &second, Use use,
                   const Arguments &...arguments) const
    {
        second_pass pass = {[](const void *queue, dim3 grid, cudaStream_t stream) {
                                (*static_cast<const Queue *>(queue))(grid, stream);
                            },
                            &second.value, hosts_.data()};
        start.user = &pass;
        auto add_and_use = [&](gridtune_call whole) {
            gridtune_buffer buffers[(Count + ... + detail::declared<Arguments>::count)];
            detail::append_buffers(std::copy_n(whole.buffers, whole.buffer_count, buffers), second);
            whole.buffers = buffers;
            whole.buffer_count += Count;
            return use(whole);
        };
        kernel<Parameters...>::with_call(start, add_and_use, arguments...);
    }

    kernel<Parameters...> first_;
    std::vector<const void *> hosts_; // of each variant
};

} // inline namespace
} // namespace gtune

#endif
#endif
