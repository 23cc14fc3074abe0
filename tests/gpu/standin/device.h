// Runs CUDA kernel source on the CPU: included before it, with EXPORT(kernel) after it.
//
// Each thread of a block is a fiber that runs alone until it meets a barrier or a shuffle. A warp
// goes as far as it can before the next one moves, and the caller sets the order of warps and of
// lanes, so a missing barrier changes the result. Barriers that not all threads reach, and reads
// or writes past either end of an array or of shared memory, end the launch with an error.

#undef _FORTIFY_SOURCE  // its longjmp refuses to change stacks
#include <math.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <type_traits>
#include <utility>

#define __global__
#define __device__
#define __shared__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define shared_memory (*shared_base)
#define __syncthreads() device::wait(device::AT_BARRIER, __LINE__)
#define __syncwarp() device::wait(device::IN_WARP, __LINE__)
#define __shfl_xor_sync(mask, value, step) device::shuffle(mask, value, step, __LINE__)

static struct { unsigned x; } threadIdx, blockIdx, blockDim;
double (*shared_base)[];

inline int min(int a, int b) { return a < b ? a : b; }
inline int max(int a, int b) { return a > b ? a : b; }
inline double __dadd_rn(double a, double b) { return a + b; }
inline long long __double_as_longlong(double value) {
    long long bits;
    memcpy(&bits, &value, 8);
    return bits;
}

namespace device {

constexpr size_t STACK = 64 << 10, GUARD = 16 << 20, PAGE = 64 << 10;
constexpr int POISON = 0xff;  // NaN as a double
enum State { IN_WARP, AT_BARRIER, DONE };

struct Fiber {
    jmp_buf resume;
    State state;
    int line, shuffles;
    char offered[2][8];  // the two latest shuffles: a lane can be one ahead of its partner
};

static Fiber fibers[1024];
static char stacks[1024][STACK];
static jmp_buf scheduler;
static sigjmp_buf failure;
static const char* error;
static void (*body)();
static void** arguments;

[[noreturn]] static void fail(const char* why) {
    error = why;
    siglongjmp(failure, 1);
}

__attribute__((noinline)) static void wait(State state, int line) {
    Fiber& self = fibers[threadIdx.x];
    self.state = state;
    self.line = line;
    if (!_setjmp(self.resume)) _longjmp(scheduler, 1);
}

template <class T>
T shuffle(unsigned mask, T value, int step, int line) {
    if (mask != 0xffffffffu || step >= 32) fail("a shuffle that is not of one whole warp");
    const int slot = fibers[threadIdx.x].shuffles++ % 2;
    memcpy(fibers[threadIdx.x].offered[slot], &value, sizeof value);
    wait(IN_WARP, line);
    memcpy(&value, fibers[threadIdx.x ^ step].offered[slot], sizeof value);
    return value;
}

static void thread_main() {
    for (;;) {
        wait(DONE, 0);
        body();
    }
}

__attribute__((noinline)) static void create(int thread) {
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = {};
    context.uc_stack.ss_sp = stacks[thread];
    context.uc_stack.ss_size = STACK;
    context.uc_link = nullptr;
    makecontext(&context, thread_main, 0);
    threadIdx.x = thread;
    if (!_setjmp(scheduler)) setcontext(&context);
}

__attribute__((noinline)) static void resume(int thread) {
    threadIdx.x = thread;
    if (!_setjmp(scheduler)) _longjmp(fibers[thread].resume, 1);
}

static State common_state(const int* threads, int count) {
    const Fiber& first = fibers[threads[0]];
    for (int n = 1; n < count; ++n)
        if (fibers[threads[n]].state != first.state || fibers[threads[n]].line != first.line)
            fail("threads diverge at a barrier or shuffle");
    return first.state;
}

// `order` lists the threads, with those of a warp next to each other.
static void run_block(const int* order) {
    const int threads = blockDim.x;
    do {
        for (const int* warp = order; warp < order + threads; warp += 32) {
            do {
                for (int n = 0; n < 32; ++n) resume(warp[n]);
            } while (common_state(warp, 32) == IN_WARP);
        }
    } while (common_state(order, threads) == AT_BARRIER);
}

// Memory that touches an inaccessible region at one end and poison at the other.
struct Guarded {
    char *region, *data;
    size_t size, padded;

    void map(size_t bytes, bool flush_with_end) {
        size = bytes;
        padded = (size / PAGE + 1) * PAGE;
        region = (char*)mmap(0, padded + 2 * GUARD, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        mprotect(region + GUARD, padded, PROT_READ | PROT_WRITE);
        memset(region + GUARD, POISON, padded);
        data = region + GUARD + (flush_with_end ? padded - size : 0);
    }

    void unmap() {
        const char* slack = data == region + GUARD ? data + size : region + GUARD;
        for (size_t n = 0; n < padded - size; ++n)
            if (slack[n] != char(POISON)) error = "a write out of bounds";
        munmap(region, padded + 2 * GUARD);
    }
};

// sizes[n] is the length in bytes of the array at values[n], or -1 if that is a scalar.
static const char* launch(int blocks, int threads, size_t shared_bytes, const int* order,
                          bool flush_with_end, int count, void** values, const long long* sizes) {
    static Guarded shared, arrays[32];
    static void* addresses[32];
    shared.map(shared_bytes, flush_with_end);
    shared_base = reinterpret_cast<double (*)[]>(shared.data);
    for (int n = 0; n < count; ++n) {
        addresses[n] = values[n];
        if (sizes[n] < 0) continue;
        arrays[n].map(sizes[n], flush_with_end);
        memcpy(arrays[n].data, values[n], sizes[n]);
        addresses[n] = &arrays[n].data;
    }
    arguments = addresses;
    error = nullptr;

    struct sigaction trap = {}, previous;
    trap.sa_handler = [](int) { fail("an access out of bounds"); };
    sigaction(SIGSEGV, &trap, &previous);
    if (!sigsetjmp(failure, 1)) {
        blockDim.x = threads;
        for (int thread = 0; thread < threads; ++thread) create(thread);
        for (int block = 0; block < blocks; ++block) {
            blockIdx.x = flush_with_end ? block : blocks - 1 - block;
            memset(shared.data, POISON, shared.size);
            for (int thread = 0; thread < threads; ++thread) fibers[thread].shuffles = 0;
            run_block(order);
        }
    }
    sigaction(SIGSEGV, &previous, nullptr);

    shared.unmap();
    for (int n = 0; n < count; ++n) {
        if (sizes[n] < 0) continue;
        if (memcmp(values[n], arrays[n].data, sizes[n]))  // an input may be read-only
            memcpy(values[n], arrays[n].data, sizes[n]);
        arrays[n].unmap();
    }
    return error;
}

template <class... T, size_t... N>
void call(void (*kernel)(T...), std::index_sequence<N...>) {
    kernel(*static_cast<T*>(arguments[N])...);
}

template <class... T>
void call(void (*kernel)(T...)) {
    call(kernel, std::index_sequence_for<T...>());
}

// Three characters for each parameter: * for an array or a space, then NumPy's kind and size.
template <class... T>
const char* describe(void (*)(T...)) {
    static char text[3 * sizeof...(T) + 1];
    char* next = text;
    auto add = [&](bool pointer, auto value) {
        using V = decltype(value);
        *next++ = pointer ? '*' : ' ';
        *next++ = std::is_same_v<V, bool> ? 'b' : std::is_floating_point_v<V> ? 'f' : 'i';
        *next++ = '0' + sizeof value;
    };
    (add(std::is_pointer_v<T>, std::remove_pointer_t<T>()), ...);
    return text;
}

}  // namespace device

#define EXPORT(kernel)                                                                           \
    extern "C" const char* kernel##_parameters() { return device::describe(kernel); }            \
    extern "C" const char* kernel##_launch(int blocks, int threads, int shared, const int* order, \
                                           int flush_with_end, int count, void** values,         \
                                           const long long* sizes) {                             \
        device::body = [] { device::call(kernel); };                                             \
        return device::launch(blocks, threads, shared, order, flush_with_end, count, values,     \
                              sizes);                                                            \
    }
