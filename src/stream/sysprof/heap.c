#include "stream/sysprof/heap.h"

#include "perfdata/tracks.h"

enum {
    NS_BETWEEN_READINGS = 1000000,
};

typedef struct {
    CaptureFrame *frame; /* Of its allocation. An earlier one has a lower address. */
    uint64_t size;
} Block;

TABLE_DEFINE(Blocks, blocks, uint64_t, Block, hash_u64, TABLE_SAME)
TABLE_DEFINE(NewestBlocks, newest_blocks, int32_t, const CaptureFrame *, hash_u64, TABLE_SAME)

typedef struct {
    Blocks blocks;
    NewestBlocks newest; /* By thread. */
    uint64_t in_use;
    uint64_t peak;
    const CaptureFrame *peak_frame;
    GPtrArray *released_since_peak; /* Of CaptureFrame: those that were in use then. */
    StoredReading highest;          /* Since the last that was kept; without a time if none. */
    StoredReading latest;
    uint64_t span_start;
} Heap;

TABLE_DEFINE(Heaps, heaps, int32_t, Heap, hash_u64, TABLE_SAME)

static void release(Heap *heap, uint64_t address, int32_t tid)
{
    const Block *block = blocks_find(&heap->blocks, address);
    if (!block)
        return;
    const CaptureFrame **newest = newest_blocks_find(&heap->newest, tid);
    if (newest && *newest == block->frame)
        block->frame->notes |= NOTE_TEMPORARY;
    if (block->frame <= heap->peak_frame)
        g_ptr_array_add(heap->released_since_peak, block->frame);
    heap->in_use -= block->size;
    blocks_remove(&heap->blocks, address);
}

static void allocate(Heap *heap, CaptureFrame *frame, const CaptureStack *call)
{
    blocks_insert(&heap->blocks, call->address, NULL)->value = (Block){frame, (uint64_t)call->size};
    newest_blocks_insert(&heap->newest, call->tid, NULL)->value = frame;
    heap->in_use += (uint64_t)call->size;
    if (heap->in_use > heap->peak) {
        heap->peak = heap->in_use;
        heap->peak_frame = frame;
        g_ptr_array_set_size(heap->released_since_peak, 0);
    }
}

static void keep_readings(Heap *heap, GArray *readings)
{
    if (!heap->highest.time)
        return;
    g_array_append_val(readings, heap->highest);
    if (heap->latest.value < heap->highest.value)
        g_array_append_val(readings, heap->latest);
    heap->highest = (StoredReading){0};
}

/* Of each short span, the highest size and the last are kept. */
static void take_reading(Heap *heap, const CaptureFrame *frame, GArray *readings)
{
    if (frame->time - heap->span_start >= NS_BETWEEN_READINGS) {
        keep_readings(heap, readings);
        heap->span_start = frame->time;
    }
    heap->latest = (StoredReading){frame->time, frame->pid, COUNTER_HEAP, (double)heap->in_use};
    if (heap->latest.value >= heap->highest.value)
        heap->highest = heap->latest;
}

static void close_heap(Heap *heap, GArray *readings)
{
    keep_readings(heap, readings);
    TABLE_FOREACH(slot, &heap->blocks) {
        CaptureFrame *frame = slot->value.frame;
        frame->notes |= NOTE_LEAKED | (frame <= heap->peak_frame ? NOTE_AT_PEAK : 0);
    }
    for (guint i = 0; i < heap->released_since_peak->len; i++)
        ((CaptureFrame *)heap->released_since_peak->pdata[i])->notes |= NOTE_AT_PEAK;
    g_ptr_array_unref(heap->released_since_peak);
    blocks_clear(&heap->blocks);
    newest_blocks_clear(&heap->newest);
}

static bool ends_program(const CaptureFrame *frame)
{
    return (frame->notes & NOTE_EXEC) ||
           (frame->type == CAPTURE_EXIT && !(frame->notes & NOTE_IDLE));
}

GArray *capture_heap_follow(Capture *capture)
{
    GArray *readings = g_array_new(false, false, sizeof(StoredReading));
    g_auto(Heaps) heaps = {0};
    for (guint i = 0; i < capture->frames->len; i++) {
        CaptureFrame *frame = capture_frame(capture->frames, i);
        Heap *heap = ends_program(frame) ? heaps_find(&heaps, frame->pid) : NULL;
        if (heap) {
            close_heap(heap, readings);
            heaps_remove(&heaps, frame->pid);
        }
        CaptureStack call;
        if (frame->type != CAPTURE_ALLOCATION || !capture_stack(capture, frame, &call))
            continue;
        heap = &heaps_insert(&heaps, frame->pid, NULL)->value;
        if (!heap->released_since_peak)
            heap->released_since_peak = g_ptr_array_new();
        /* A block that is handed out again has been released, though the capture may not say so. */
        release(heap, call.address, call.tid);
        if (call.size > 0)
            allocate(heap, frame, &call);
        take_reading(heap, frame, readings);
    }
    TABLE_FOREACH(slot, &heaps)
        close_heap(&slot->value, readings);
    return readings;
}
