#include "record/heap.h"

#include "core/heap_message.h"
#include "perfdata/extension.h"
#include "record/heap_curve.h"
#include "record/ledger.h"

#include <math.h>

enum {
    FEWEST_PICKS = 100, /* For totals that are good to a tenth. */
};

typedef struct {
    uint32_t count;
    const char *first;
} Programs;

typedef struct {
    Listener listener;
    const Event *events[SYNTHETIC_COUNT];
    uint64_t picks;
    bool has_listened;   /* To some program that had the collector. */
    Programs running;    /* When the recording ended. */
    Programs unsearched; /* It is not known what they lost. */
} Heap;

/* What it keeps for an image. */
typedef struct {
    Ledger *ledger;
    HeapCurve curve;
    bool was_forked;
    bool has_allocated;
    bool was_searched;
} Account;

static bool is_exact(const Heap *heap)
{
    return heap->listener.parameter == HEAP_EXACT;
}

static void start(Listener *self, Header *live)
{
    Heap *heap = (Heap *)self;
    SyntheticKind last = is_exact(heap) ? SYNTHETIC_LOST : SYNTHETIC_LEAKED;
    for (SyntheticKind kind = SYNTHETIC_ALLOCATED; kind <= last; kind++) {
        heap->events[kind] = synthetic_add_event(live, kind);
        if (!is_exact(heap))
            header_event(live, heap->events[kind]->index)->attr.sample_period = self->parameter;
    }
}

/* How many blocks of this size each that is picked stands for. */
static double weigh(const Heap *heap, uint64_t size)
{
    return is_exact(heap) ? 1
                          : -1 / expm1(-(double)MAX(size, 1) / (double)heap->listener.parameter);
}

static Account *account_of(Image *image)
{
    if (!image->topics[TOPIC_HEAP])
        image->topics[TOPIC_HEAP] = g_memdup2(&(Account){ledger_new()}, sizeof(Account));
    return image->topics[TOPIC_HEAP];
}

/* What was read after the process gave up waiting is worth nothing. */
static void search(const Heap *heap, Image *image, const Message *message)
{
    CollectorChannel *channel = heap->listener.channel;
    Account *account = account_of(image);
    const SearchMessage *body = message_body(message, SearchMessage);
    if (body) {
        ReachRequest request = {image->pid, message->tid, *body};
        request.is_partial = body->was_forked || channel_has_skipped(channel) ||
                             channel_dropped(channel, TOPIC_HEAP);
        account->was_searched = ledger_find_lost(account->ledger, image, request);
    }
    account->was_searched &= channel_answer(channel, image->pid);
}

static void receive(Listener *self, Image *image, const Message *message)
{
    Heap *heap = (Heap *)self;
    const uint64_t *address = message_body(message, uint64_t);
    if (!address)
        return;
    Account *account = account_of(image);
    Ledger *ledger = account->ledger;
    const BlockMessage *block = message_body(message, BlockMessage);
    Allocation allocation = {message->tid, .address = *address, .weight = 1};
    if (block) {
        allocation.stack = image_stack(image, block->stack);
        allocation.size = block->size;
    }
    switch (message->kind) {
    case MESSAGE_START:
        heap->has_listened = true;
        account->was_forked = ((const StartMessage *)message->body)->flags & START_BY_FORK;
        break;
    case MESSAGE_ALLOCATE:
        account->has_allocated = true;
        heap->picks++;
        allocation.weight = weigh(heap, allocation.size);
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
    case MESSAGE_ROOT:
        ledger_add_root(ledger, *address, allocation.size);
        break;
    case MESSAGE_SEARCH:
        search(heap, image, message);
        break;
    default:
        break;
    }
    heap_curve_add(&account->curve, image->pid, *image->now, ledger_in_use(ledger),
                   image->outlet->out);
}

typedef struct {
    const Heap *heap;
    Image *image;
} Tab;

static void add_sum(void *data, SyntheticKind kind, int32_t tid, StackIndex stack, uint64_t amount)
{
    const Tab *tab = data;
    if (tab->heap->events[kind])
        image_add(tab->image, &(Charge){tab->heap->events[kind], tid, stack}, amount);
}

static void flush(Listener *self, Image *image)
{
    if (!image->topics[TOPIC_HEAP])
        return;
    ledger_take_flows(account_of(image)->ledger, add_sum, &(Tab){(Heap *)self, image});
    heap_curve_flush(&account_of(image)->curve, image->outlet->out);
}

static void end_thread(Listener *self, Image *image, int32_t tid)
{
    if (image->topics[TOPIC_HEAP])
        ledger_end_thread(account_of(image)->ledger, tid);
}

static void note_program(Programs *programs, const char *name)
{
    if (programs->count++ == 0)
        programs->first = name;
}

static void end(Listener *self, Image *image, int32_t tid)
{
    Heap *heap = (Heap *)self;
    g_autofree Account *account = g_steal_pointer(&image->topics[TOPIC_HEAP]);
    if (!account)
        return;
    const char *name = target_thread(image->outlet->target, image->pid, tid).comm;
    if (account->has_allocated && image->runs_on)
        note_program(&heap->running, name);
    /* Most children exec at once, and are not worth a warning. */
    else if (is_exact(heap) && account->has_allocated && !account->was_searched &&
             !account->was_forked)
        note_program(&heap->unsearched, name);
    ledger_close(account->ledger, tid, account->was_searched, add_sum, &(Tab){heap, image});
    if (!image->runs_on)
        heap_curve_add(&account->curve, image->pid, *image->now, 0, image->outlet->out);
    heap_curve_flush(&account->curve, image->outlet->out);
}

static void warn_of(const Programs *programs, const char *before, const char *after,
                    GByteArray *out)
{
    if (programs->count == 0)
        return;
    g_autofree char *others = g_strdup_printf(" and %u more", programs->count - 1);
    extension_encode_notice(out, "%s%s%s%s", before, programs->first,
                            programs->count > 1 ? others : "", after);
}

static void finish(Listener *self, GByteArray *out)
{
    const Heap *heap = (Heap *)self;
    if (!is_exact(heap) && heap->has_listened && heap->picks < FEWEST_PICKS) {
        extension_encode_notice(
            out, "--heap sampled only %u block%s, so its totals are rough; use --heap=exact",
            (unsigned)heap->picks, heap->picks == 1 ? "" : "s");
    }
    warn_of(&heap->running, "the recording ended before ",
            " did, so 'leaked' includes all that was still in use", out);
    warn_of(&heap->unsearched, "'lost' leaves out ",
            ": it is found only when a program calls exit or returns from main, and its memory can "
            "be read; see 'leaked'",
            out);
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
        .end_thread = end_thread,
        .end = end,
        .finish = finish,
        .free = free_heap,
    };
    return &heap->listener;
}
