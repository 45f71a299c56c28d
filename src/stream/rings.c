#include "stream/rings.h"

#include "base/error.h"
#include "events/open.h"
#include "perfdata/encode.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    SMALLEST_TRACKING_RING = 64 * 1024,
    LARGEST_TRACKING_RING = 1024 * 1024,
};

typedef struct {
    int fd;
    struct perf_event_mmap_page *control; /* NULL when not mapped. */
    const uint8_t *data;
    size_t size;
} Ring;

struct Rings {
    size_t cpu_count;
    RingKind kind_count;
    bool were_full;
    Ring *all; /* By kind, then by CPU. */
    uint64_t unwrapped[(RECORD_MAX_SIZE + 1) / sizeof(uint64_t)];
};

static size_t page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

static bool ring_open(Ring *ring, RingKind kind, int cpu, size_t size, clockid_t clock,
                      GError **error)
{
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .disabled = true,
        .exclude_kernel = true,
        .exclude_hv = true,
        .watermark = true,
        /* A file that has just been mapped may soon be gone. */
        .wakeup_watermark = kind == RING_TRACKING ? 1 : (uint32_t)(size / 4),
        .use_clockid = true,
        .clockid = clock,
    };
    int fd = event_open(&attr, "dummy", NULL, event_site(0, cpu), error);
    if (fd < 0)
        return false;
    uint8_t *memory = mmap(NULL, page_size() + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED) {
        int cause = errno;
        close(fd);
        return error_set_code(error, ENOMEM,
                              "cannot lock memory for the sample rings: %s; stop other profilers, "
                              "or raise ulimit -l or kernel.perf_event_mlock_kb",
                              g_strerror(cause));
    }
    *ring = (Ring){fd, (struct perf_event_mmap_page *)memory, memory + page_size(), size};
    return true;
}

static void close_all(Rings *rings)
{
    for (Ring *ring = rings->all; ring < rings->all + RING_KINDS * rings->cpu_count; ring++) {
        if (!ring->control)
            continue;
        munmap(ring->control, page_size() + ring->size);
        close(ring->fd);
        *ring = (Ring){0};
    }
}

static Ring *ring_at(const Rings *rings, RingKind kind, size_t cpu_index)
{
    return &rings->all[kind * rings->cpu_count + cpu_index];
}

static bool open_all(Rings *rings, const GArray *cpus, const size_t *sizes, clockid_t clock,
                     GError **error)
{
    for (size_t i = 0; i < rings->cpu_count; i++) {
        for (RingKind kind = 0; kind < rings->kind_count; kind++) {
            if (!ring_open(ring_at(rings, kind, i), kind, g_array_index(cpus, int, i), sizes[kind],
                           clock, error))
                return false;
        }
    }
    return true;
}

/* How much may be locked depends on what the user's other processes hold, so it is found by trial.
 */
static Rings *make_rings(const GArray *cpus, RingKind kind_count, size_t size, clockid_t clock,
                         GError **error)
{
    Rings *rings = g_new0(Rings, 1);
    rings->cpu_count = cpus->len;
    rings->kind_count = kind_count;
    rings->all = g_new0(Ring, RING_KINDS * rings->cpu_count);
    size_t least_tracking = MAX(SMALLEST_TRACKING_RING, page_size());
    for (;;) {
        size_t sizes[RING_KINDS] = {size, CLAMP(size / 16, least_tracking, LARGEST_TRACKING_RING)};
        GError *failure = NULL;
        if (open_all(rings, cpus, sizes, clock, &failure))
            return rings;
        close_all(rings);
        if (failure->code != ENOMEM || size <= page_size()) {
            g_propagate_error(error, failure);
            rings_free(rings);
            return NULL;
        }
        g_error_free(failure);
        size /= 2;
        least_tracking = MIN(least_tracking, size);
    }
}

Rings *rings_new(const GArray *cpus, size_t size, clockid_t clock, GError **error)
{
    return make_rings(cpus, RING_KINDS, size, clock, error);
}

Rings *rings_new_for_samples(const GArray *cpus, size_t size, clockid_t clock, GError **error)
{
    return make_rings(cpus, RING_SAMPLES + 1, size, clock, error);
}

void rings_free(Rings *rings)
{
    close_all(rings);
    g_free(rings->all);
    g_free(rings);
}

size_t rings_sample_size(const Rings *rings)
{
    return ring_at(rings, RING_SAMPLES, 0)->size;
}

bool rings_attach(Rings *rings, int event_fd, RingKind kind, size_t cpu_index, GError **error)
{
    if (ioctl(event_fd, PERF_EVENT_IOC_SET_OUTPUT, ring_at(rings, kind, cpu_index)->fd) == 0)
        return true;
    int cause = errno;
    return error_set_code(error, cause, "the kernel will not connect an event to its ring: %s",
                          g_strerror(cause));
}

void rings_watch(const Rings *rings, RingKind kind, GArray *poll_fds)
{
    for (size_t i = 0; i < rings->cpu_count; i++) {
        struct pollfd watch = {.fd = ring_at(rings, kind, i)->fd, .events = POLLIN};
        g_array_append_val(poll_fds, watch);
    }
}

/* Records are multiples of 8 bytes, so a header never wraps, though its record may. */
static const uint8_t *record_at(Rings *rings, const Ring *ring, uint64_t position)
{
    size_t offset = position & (ring->size - 1);
    size_t size = record_peek_size(ring->data + offset, false);
    size_t before_end = ring->size - offset;
    if (size <= before_end)
        return ring->data + offset;
    uint8_t *copy = (uint8_t *)rings->unwrapped;
    memcpy(copy, ring->data + offset, before_end);
    memcpy(copy + before_end, ring->data, size - before_end);
    return copy;
}

static uint64_t drain_ring(Rings *rings, const Ring *ring, RingKind kind, const Header *header,
                           Duplicates *duplicates, GByteArray *out)
{
    /* The page aligns both to eight bytes, which their own type does not promise on i386. */
    _Atomic uint64_t *shared_head = (_Atomic uint64_t *)&ring->control->data_head;
    _Atomic uint64_t *shared_tail = (_Atomic uint64_t *)&ring->control->data_tail;
    uint64_t head = atomic_load_explicit(shared_head, memory_order_acquire);
    uint64_t start = ring->control->data_tail;
    uint64_t lost = 0;
    for (uint64_t tail = start; tail != head;) {
        Record record;
        bool decoded = record_decode(header, record_at(rings, ring, tail), &record);
        if (record.type == PERF_RECORD_LOST)
            lost += record.lost;
        /* In a recording, a LOST record always means samples. */
        bool kept = (record.type != PERF_RECORD_LOST || kind == RING_SAMPLES) &&
                    duplicates_keep(duplicates, &record);
        if (kept && decoded && record.type == PERF_RECORD_SAMPLE)
            encode_compact_sample(out, &record);
        else if (kept)
            encode_bytes(out, record.bytes, record.size);
        tail += record.size;
        atomic_store_explicit(shared_tail, tail, memory_order_release);
    }
    /* The ring goes on filling meanwhile, and a record may come with one that reports a loss. */
    uint64_t most_used = atomic_load_explicit(shared_head, memory_order_relaxed) - start;
    rings->were_full |=
        kind == RING_SAMPLES && most_used + 2 * sizeof rings->unwrapped > ring->size;
    return lost;
}

bool rings_were_full(const Rings *rings)
{
    return rings->were_full;
}

uint64_t rings_drain(Rings *rings, RingKind kind, const Header *header, Duplicates *duplicates,
                     GByteArray *out)
{
    uint64_t lost = 0;
    for (size_t i = 0; i < rings->cpu_count; i++)
        lost += drain_ring(rings, ring_at(rings, kind, i), kind, header, duplicates, out);
    return lost;
}
