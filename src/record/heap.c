#include "record/heap.h"

#include "core/heap_message.h"
#include "record/ledger.h"

#include <math.h>

typedef struct {
    Listener listener;
    const Event *events[SYNTHETIC_COUNT];
} Heap;

static bool is_exact(const Heap *heap)
{
    return heap->listener.parameter == HEAP_EXACT;
}

static void start(Listener *self, Header *live)
{
    Heap *heap = (Heap *)self;
    SyntheticKind last = is_exact(heap) ? SYNTHETIC_TEMPORARY : SYNTHETIC_LEAKED;
    for (SyntheticKind kind = SYNTHETIC_ALLOCATED; kind <= last; kind++)
        heap->events[kind] = synthetic_add_event(live, kind);
}

/* How many blocks of this size each that is picked stands for. */
static double weigh(const Heap *heap, uint64_t size)
{
    return is_exact(heap) ? 1
                          : -1 / expm1(-(double)MAX(size, 1) / (double)heap->listener.parameter);
}

static void receive(Listener *self, Image *image, const Message *message)
{
    const uint64_t *address = message_body(message, uint64_t);
    if (MESSAGE_TOPIC(message->kind) != TOPIC_HEAP || !address)
        return;
    if (!image->topics[TOPIC_HEAP])
        image->topics[TOPIC_HEAP] = ledger_new();
    Ledger *ledger = image->topics[TOPIC_HEAP];
    const BlockMessage *block = message_body(message, BlockMessage);
    Allocation allocation = {message->tid, .address = *address, .weight = 1};
    if (block) {
        allocation.stack = image_stack(image, block->stack);
        allocation.size = block->size;
    }
    switch (message->kind) {
    case MESSAGE_ALLOCATE:
        allocation.weight = weigh((Heap *)self, allocation.size);
        ledger_allocate(ledger, &allocation);
        break;
    case MESSAGE_FREE:
        ledger_release(ledger, message->tid, *address);
        break;
    case MESSAGE_UNFREE:
        ledger_take_back(ledger, message->tid, *address);
        break;
    case MESSAGE_MAP:
    case MESSAGE_REMAP:
        ledger_map(ledger, &allocation, message->kind == MESSAGE_REMAP);
        break;
    case MESSAGE_UNMAP:
        ledger_unmap(ledger, message->tid, *address, allocation.size);
        break;
    default:
        break;
    }
}

typedef struct {
    const Heap *heap;
    Image *image;
} Destiny;

static void add_sum(void *data, SyntheticKind kind, int32_t tid, StackIndex stack, uint64_t amount)
{
    const Destiny *destiny = data;
    if (destiny->heap->events[kind])
        image_add(destiny->image, &(Charge){destiny->heap->events[kind], tid, stack}, amount);
}

static void flush(Listener *self, Image *image)
{
    if (image->topics[TOPIC_HEAP])
        ledger_take_flows(image->topics[TOPIC_HEAP], add_sum, &(Destiny){(Heap *)self, image});
}

static void end(Listener *self, Image *image, int32_t tid)
{
    if (image->topics[TOPIC_HEAP])
        ledger_close(g_steal_pointer(&image->topics[TOPIC_HEAP]), tid, add_sum,
                     &(Destiny){(Heap *)self, image});
}

static void free_heap(Listener *self)
{
    g_free(self);
}

Listener *heap_listener_new(uint64_t interval)
{
    Heap *heap = g_new0(Heap, 1);
    heap->listener = (Listener){
        .topic = TOPIC_HEAP,
        .flag = "--heap",
        .parameter = interval,
        .loss = "so totals are too low, and blocks that were freed may show as leaked",
        .start = start,
        .receive = receive,
        .flush = flush,
        .end = end,
        .free = free_heap,
    };
    return &heap->listener;
}
