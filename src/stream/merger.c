#include "stream/merger.h"

enum {
    PREFETCH_DISTANCE = 4,
    CACHE_LINE_SIZE = 64,
};

typedef struct {
    uint64_t time;
    const uint8_t *bytes;
} Item;

/* Records of one block, in time order. */
typedef struct {
    GBytes *block;
    Item *items;
    uint32_t count;
    uint32_t capacity;
    uint32_t next;
    uint64_t serial; /* Of equal times, the earlier run's goes first. */
} Run;

struct Merger {
    const Header *header;
    RecordHandler *handler;
    void *data;
    Run open;     /* Still growing; empty when it has no block. */
    GArray *heap; /* Of Run, earliest next item first. */
    uint64_t runs_made;
    uint64_t latest_time;
    uint64_t safe_time;
    uint64_t damaged;
};

Merger *merger_new(const Header *header, RecordHandler *handler, void *data)
{
    Merger *merger = g_new(Merger, 1);
    *merger = (Merger){
        .header = header,
        .handler = handler,
        .data = data,
        .heap = g_array_new(FALSE, FALSE, sizeof(Run)),
    };
    return merger;
}

static void run_clear(Run *run)
{
    g_bytes_unref(run->block);
    g_free(run->items);
}

void merger_free(Merger *merger)
{
    run_clear(&merger->open);
    for (uint32_t i = 0; i < merger->heap->len; i++)
        run_clear(&g_array_index(merger->heap, Run, i));
    g_array_unref(merger->heap);
    g_free(merger);
}

static bool goes_before(const Run *a, const Run *b)
{
    uint64_t a_time = a->items[a->next].time;
    uint64_t b_time = b->items[b->next].time;
    return a_time != b_time ? a_time < b_time : a->serial < b->serial;
}

static void close_run(Merger *merger)
{
    if (!merger->open.block)
        return;
    Run run = merger->open;
    merger->open = (Run){0};
    size_t place = merger->heap->len;
    g_array_append_val(merger->heap, run);
    Run *heap = &g_array_index(merger->heap, Run, 0);
    for (; place > 0 && goes_before(&run, &heap[(place - 1) / 2]); place = (place - 1) / 2)
        heap[place] = heap[(place - 1) / 2];
    heap[place] = run;
}

static void sink_first_run(GArray *runs)
{
    Run *heap = &g_array_index(runs, Run, 0);
    for (size_t place = 0, child = 1; child < runs->len; place = child, child = 2 * place + 1) {
        if (child + 1 < runs->len && goes_before(&heap[child + 1], &heap[child]))
            child++;
        if (!goes_before(&heap[child], &heap[place]))
            return;
        Run parent = heap[place];
        heap[place] = heap[child];
        heap[child] = parent;
    }
}

static bool handle(Merger *merger, const uint8_t *bytes, GError **error)
{
    Record record;
    if (record_decode(merger->header, bytes, &record))
        return merger->handler(merger->data, &record, error);
    merger->damaged++;
    return true;
}

/* A record has waited for a round or two, and has left the nearer caches. */
static void prefetch_start(const uint8_t *bytes)
{
    __builtin_prefetch(bytes);
    __builtin_prefetch(bytes + CACHE_LINE_SIZE);
}

static bool handle_until(Merger *merger, uint64_t limit, GError **error)
{
    close_run(merger);
    while (merger->heap->len > 0) {
        Run *first = &g_array_index(merger->heap, Run, 0);
        Item item = first->items[first->next];
        if (item.time > limit)
            break;
        if (first->next + PREFETCH_DISTANCE < first->count)
            prefetch_start(first->items[first->next + PREFETCH_DISTANCE].bytes);
        if (!handle(merger, item.bytes, error))
            return false;
        if (++first->next == first->count) {
            run_clear(first);
            g_array_remove_index_fast(merger->heap, 0);
        }
        sink_first_run(merger->heap);
    }
    return true;
}

bool merger_add(Merger *merger, RawRecord record, GError **error)
{
    uint64_t time = record_peek_time(merger->header, record.bytes);
    if (time == 0 || time == UINT64_MAX)
        return handle(merger, record.bytes, error);

    Run *run = &merger->open;
    if (!run->block || run->block != record.block || time < run->items[run->count - 1].time) {
        close_run(merger);
        *run = (Run){.block = g_bytes_ref(record.block), .serial = merger->runs_made++};
    }
    if (run->count == run->capacity) {
        run->capacity = MAX(run->capacity * 4, 4);
        run->items = g_renew(Item, run->items, run->capacity);
    }
    run->items[run->count++] = (Item){time, record.bytes};
    if (time < FIRST_MADE_UP_TIME)
        merger->latest_time = MAX(merger->latest_time, time);
    return true;
}

bool merger_end_round(Merger *merger, GError **error)
{
    uint64_t limit = merger->safe_time;
    merger->safe_time = merger->latest_time;
    return handle_until(merger, limit, error);
}

bool merger_finish(Merger *merger, GError **error)
{
    return handle_until(merger, UINT64_MAX, error);
}

uint64_t merger_damaged(const Merger *merger)
{
    return merger->damaged;
}

bool merger_add_round(Merger *merger, GBytes *round, GError **error)
{
    size_t size;
    const uint8_t *bytes = g_bytes_get_data(round, &size);
    for (size_t done = 0; done < size; done += record_peek_size(bytes + done, false)) {
        if (!merger_add(merger, (RawRecord){bytes + done, round}, error))
            return false;
    }
    return merger_end_round(merger, error);
}
