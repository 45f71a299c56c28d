/* The wrappers of C's allocator.
 *
 * When sampling, every byte has the same small chance of being picked, and a block is reported if
 * any of its bytes is. The usual call then costs a subtraction, and the usual free one look-up. */
#include "collector/heap.h"

#include "collector/wrappers.h"
#include "core/heap_message.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <link.h>

enum {
    BUCKET_BITS = 16,
    BUCKET_SIZE = 8,
    /* In a bucket's count: a block found no place, so every free there is reported from now on. */
    BUCKET_OVERFLOWED = 0x80,
};

static THREAD_LOCAL struct {
    size_t bytes_to_sample;
    /* The allocator's calls to itself and to mmap are not the program's. */
    volatile bool is_in_allocator;
    bool has_drawn;
    uint64_t random;
} heap_thread;

bool heap_is_exact;

static struct dl_find_object allocator;
/* libc's malloc and free call nothing that has a wrapper, so the usual call can jump to them. These
 * are NULL for any other allocator. */
static void *(*libc_malloc)(size_t size);
static void (*libc_free)(void *block);

/* Not 0 if a block that was reported may lie in this bucket. */
static _Atomic uint8_t bucket_counts[1 << BUCKET_BITS];
/* The picked blocks that are still in use. Inverted, so that they do not look reachable. */
static _Atomic uintptr_t buckets[1 << BUCKET_BITS][BUCKET_SIZE];

/* The blocks of one page have their counts in one cache line. */
static uint32_t bucket_of(const void *block)
{
    uintptr_t address = (uintptr_t)block;
    return ((uint32_t)(address >> 12) * 0x9e3779b1U >> (32 - BUCKET_BITS)) ^ (address >> 6 & 63);
}

static bool replace_in_bucket(uint32_t bucket, uintptr_t old, uintptr_t new)
{
    for (int i = 0; i < BUCKET_SIZE; i++) {
        uintptr_t found = old;
        if (buckets[bucket][i] == old &&
            atomic_compare_exchange_strong(&buckets[bucket][i], &found, new))
            return true;
    }
    return false;
}

static void remember(const void *block)
{
    uint32_t bucket = bucket_of(block);
    if (replace_in_bucket(bucket, 0, ~(uintptr_t)block))
        bucket_counts[bucket]++;
    else
        bucket_counts[bucket] |= BUCKET_OVERFLOWED;
}

static bool forget(const void *block)
{
    uint32_t bucket = bucket_of(block);
    if (!replace_in_bucket(bucket, ~(uintptr_t)block, 0))
        return bucket_counts[bucket] & BUCKET_OVERFLOWED;
    bucket_counts[bucket]--;
    return true;
}

/* SplitMix64. */
static uint64_t next_random(void)
{
    uint64_t value = heap_thread.random += UINT64_C(0x9e3779b97f4a7c15);
    value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
    return value ^ value >> 31;
}

/* The distance to the next picked byte is exponential. The program may not have libm, and may trap
 * on inexact results, so the logarithm is taken in integers: a bit for each squaring. */
static size_t draw_distance(void)
{
    enum {
        FRACTION_BITS = 16,
        LN_2 = 45426
    };
    uint64_t uniform = next_random() | 1;
    int zeros = __builtin_clzll(uniform);
    uint64_t mantissa = uniform << zeros >> 32;
    uint64_t minus_log2 = (uint64_t)(zeros + 1) << FRACTION_BITS;
    for (int bit = FRACTION_BITS - 1; bit >= 0; bit--) {
        mantissa = mantissa * mantissa >> 31;
        uint64_t carry = mantissa >> 32;
        mantissa >>= carry;
        minus_log2 -= carry << bit;
    }
    uint64_t minus_log = minus_log2 * LN_2 >> FRACTION_BITS;
    uint64_t distance =
        (minus_log * collector.settings.parameters[TOPIC_HEAP] >> FRACTION_BITS) + 1;
    return distance < SIZE_MAX ? (size_t)distance : SIZE_MAX;
}

static bool is_picked(size_t size)
{
    size_t chances = size + !size;
    if (!heap_thread.has_drawn) {
        heap_thread.has_drawn = true;
        heap_thread.random = collector_now() ^ (uint64_t)(uintptr_t)&heap_thread << 24;
        heap_thread.bytes_to_sample = draw_distance();
    }
    bool picked = chances >= heap_thread.bytes_to_sample;
    heap_thread.bytes_to_sample = picked ? draw_distance() : heap_thread.bytes_to_sample - chances;
    return picked;
}

/* Until the collector has loaded, it is not known whether counts are exact. */
static bool is_worth_reporting(size_t size)
{
    bool is_loaded = collector_guard != GUARD_UP && collector_load();
    if (!collector_wants(TOPIC_HEAP))
        heap_thread.bytes_to_sample = SIZE_MAX;
    return is_loaded && collector_wants(TOPIC_HEAP) && (heap_is_exact || is_picked(size));
}

static __attribute__((noinline)) void report_block(void *block, size_t size)
{
    Thread *thread = heap_is_exact || is_worth_reporting(size) ? collector_enter(TOPIC_HEAP) : NULL;
    if (!thread)
        return;
    if (!collector_is_paused()) {
        BlockMessage message = {(uintptr_t)block, size, collector_stack(thread)};
        if (collector_send(thread, MESSAGE_ALLOCATE, &message, sizeof message) && !heap_is_exact)
            remember(block);
    }
    collector_leave(thread);
}

static bool report_address(uint16_t kind, const void *block)
{
    Thread *thread = collector_enter(TOPIC_HEAP);
    if (!thread)
        return false;
    uint64_t address = (uintptr_t)block;
    bool is_sent = collector_send(thread, kind, &address, sizeof address);
    collector_leave(thread);
    return is_sent;
}

/* Counts down to the next sample. False, with nothing changed, if that lies in this block. An empty
 * block counts as a byte, so that it too can be picked. */
static inline bool passes_unpicked(size_t size)
{
    size_t chances = size + !size;
    if (UNLIKELY(chances >= heap_thread.bytes_to_sample))
        return false;
    heap_thread.bytes_to_sample -= chances;
    return true;
}

static inline bool may_be_known(const void *block)
{
    return atomic_load_explicit(&bucket_counts[bucket_of(block)], memory_order_relaxed);
}

/* Before the real call. Returns whether the recorder was told. */
static bool note_free(void *block)
{
    return block && may_be_known(block) && !heap_thread.is_in_allocator &&
           (heap_is_exact || forget(block)) && report_address(MESSAGE_FREE, block);
}

/* Gives the block that `call` returns, and counts it unless the allocator itself is the caller. */
#define ALLOCATE(size, call)                                                                       \
    ({                                                                                             \
        bool is_nested = heap_thread.is_in_allocator;                                              \
        heap_thread.is_in_allocator = true;                                                        \
        void *allocated = (call);                                                                  \
        heap_thread.is_in_allocator = is_nested;                                                   \
        if (allocated && !is_nested && !passes_unpicked(size))                                     \
            report_block(allocated, size);                                                         \
        allocated;                                                                                 \
    })

/* dlsym copes without memory, should it ask for some before the allocator has been found. */
static __attribute__((noinline)) void *allocate_slowly(size_t size)
{
    void *(*real)(size_t) = wrappers_real(WRAPPED_malloc);
    return LIKELY(real) ? ALLOCATE(size, real(size)) : NULL;
}

static void *wrap_malloc(size_t size)
{
    return LIKELY(libc_malloc && passes_unpicked(size)) ? libc_malloc(size) : allocate_slowly(size);
}

static void *wrap_calloc(size_t count, size_t size)
{
    __auto_type real = REAL(calloc);
    return LIKELY(real) ? ALLOCATE(count * size, real(count, size)) : NULL;
}

static __attribute__((noinline)) void free_slowly(void *block)
{
    void (*real)(void *) = wrappers_real(WRAPPED_free);
    note_free(block);
    if (LIKELY(real))
        real(block);
}

static void wrap_free(void *block)
{
    if (LIKELY(libc_free && !may_be_known(block)))
        libc_free(block);
    else
        free_slowly(block);
}

/* libc's reallocarray comes here too. */
static void *wrap_realloc(void *old, size_t size)
{
    bool was_reported = note_free(old);
    void *block = ALLOCATE(size, REAL(realloc)(old, size));
    if (!block && size && was_reported && report_address(MESSAGE_UNFREE, old) && !heap_is_exact)
        remember(old);
    return block;
}

static int wrap_posix_memalign(void **block, size_t alignment, size_t size)
{
    int failure;
    ALLOCATE(size, (failure = REAL(posix_memalign)(block, alignment, size)) ? NULL : *block);
    return failure;
}

static void *wrap_aligned_alloc(size_t alignment, size_t size)
{
    return ALLOCATE(size, REAL(aligned_alloc)(alignment, size));
}

static void *wrap_memalign(size_t alignment, size_t size)
{
    return ALLOCATE(size, REAL(memalign)(alignment, size));
}

static void *wrap_valloc(size_t size)
{
    return ALLOCATE(size, REAL(valloc)(size));
}

static void *wrap_pvalloc(size_t size)
{
    return ALLOCATE(size, REAL(pvalloc)(size));
}

WRAPPERS_EXPORT(HEAP_WRAPPERS)

/* A program that takes malloc's address has a symbol for it too, but an undefined one. */
static bool has_own_allocator(void)
{
    void *first = dlsym(RTLD_DEFAULT, "malloc");
    Dl_info place;
    const ElfW(Sym) *symbol = NULL;
    return !collector_owns_code((uintptr_t)first) &&
           dladdr1(first, &place, (void **)&symbol, RTLD_DL_SYMENT) && symbol &&
           symbol->st_shndx != SHN_UNDEF;
}

bool heap_is_in_allocator(const void *function)
{
    return function >= allocator.dlfo_map_start && function < allocator.dlfo_map_end;
}

bool heap_is_allocators_call(const void *return_address)
{
    return heap_thread.is_in_allocator || (!libc_malloc && heap_is_in_allocator(return_address));
}

void heap_leave_allocator(void)
{
    heap_thread.is_in_allocator = false;
}

/* Whatever is recorded, the wrappers stand in the program's way, and must cost it little. */
__attribute__((constructor)) static void open_quick_path(void)
{
    struct dl_find_object libc;
    struct dl_find_object first;
    struct dl_find_object second;
    if (_dl_find_object((void *)gnu_get_libc_version(), &libc) == 0 &&
        _dl_find_object(REAL(malloc), &first) == 0 && _dl_find_object(REAL(free), &second) == 0 &&
        first.dlfo_link_map == libc.dlfo_link_map && second.dlfo_link_map == libc.dlfo_link_map) {
        libc_malloc = REAL(malloc);
        libc_free = REAL(free);
    }
}

static uint16_t load(void)
{
    heap_is_exact = collector.settings.parameters[TOPIC_HEAP] == 0;
    if (heap_is_exact)
        __builtin_memset((void *)bucket_counts, BUCKET_OVERFLOWED, sizeof bucket_counts);
    _dl_find_object(REAL(malloc), &allocator);
    return has_own_allocator() ? START_OWN_ALLOCATOR : 0;
}

/* Otherwise all children of one parent would pick the same blocks. */
static void start_process(Thread *thread, bool by_fork)
{
    heap_thread.has_drawn = false;
    heap_thread.bytes_to_sample = 0;
    heap_await_exit(by_fork);
}

const TopicHooks heap_hooks = {
    .load = load, .start_process = start_process, .end_process = heap_end_process};
