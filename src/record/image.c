#include "record/image.h"

#include "perfdata/encode.h"

enum {
    MAP_GRAIN = 4096, /* No mapping has a finer edge. */
    LARGEST_PENDING = 1024 * 1024,
};

/* A stack is a frame and the stack of its caller. One without a caller says why it ends there. */
typedef struct {
    uint64_t frame; /* As in a StackMessage. */
    Object *object;
    uint64_t offset;
    StackIndex caller;
    UnwindEnd end;
} Node;

static uint64_t hash_node(Node node)
{
    return hash_pair(node.frame, node.caller);
}

static bool same_node(Node a, Node b)
{
    return a.frame == b.frame && a.caller == b.caller && a.object == b.object &&
           a.offset == b.offset && a.end == b.end;
}

static uint64_t hash_charge(Charge charge)
{
    return hash_pair((uintptr_t)charge.event + charge.details,
                     (uint64_t)charge.tid << 32 | charge.stack);
}

static bool same_charge(Charge a, Charge b)
{
    return a.event == b.event && a.tid == b.tid && a.stack == b.stack && a.details == b.details;
}

TABLE_DEFINE(NodeTable, node_table, Node, StackIndex, hash_node, same_node)
TABLE_DEFINE(KeyTable, key_table, StackKey, StackIndex, hash_u64, TABLE_SAME)
TABLE_DEFINE(SumTable, sum_table, Charge, uint64_t, hash_charge, same_charge)

struct ImageStacks {
    GArray *nodes; /* Of Node, by index. The first stands for NO_STACK. */
    NodeTable indices;
    KeyTable keys;
    SumTable sums;
};

static ImageStacks *stacks_of(Image *image)
{
    if (!image->stacks) {
        image->stacks = g_new0(ImageStacks, 1);
        image->stacks->nodes = g_array_new(FALSE, FALSE, sizeof(Node));
        g_array_append_val(image->stacks->nodes, ((Node){.end = UNWIND_END_NOT_TAKEN}));
    }
    return image->stacks;
}

void image_clear(Image *image)
{
    g_autofree ImageStacks *stacks = g_steal_pointer(&image->stacks);
    if (!stacks)
        return;
    g_array_unref(stacks->nodes);
    node_table_clear(&stacks->indices);
    key_table_clear(&stacks->keys);
    sum_table_clear(&stacks->sums);
}

/* Within the call, or at the instruction that was stopped. */
static uint64_t place_of(uint64_t frame)
{
    return frame & FRAME_WAS_INTERRUPTED ? frame & ~FRAME_WAS_INTERRUPTED : frame - 1;
}

static Node locate(AddressSpace *space, uint64_t frame)
{
    const Mapping *mapping = address_space_find(space, place_of(frame));
    return mapping ? (Node){frame, mapping->object, mapping_offset(mapping, place_of(frame))}
                   : (Node){frame};
}

void image_define_stack(Image *image, const Message *message)
{
    const StackMessage *stack = message->body;
    size_t fixed = offsetof(StackMessage, frames);
    if (message->size < fixed || stack->depth > (message->size - fixed) / sizeof(uint64_t) ||
        stack->depth > MESSAGE_STACK_DEPTH || stack->end >= UNWIND_END_COUNT)
        return;
    ImageStacks *stacks = stacks_of(image);
    AddressSpace *space = target_thread(image->outlet->target, image->pid, message->tid).space;
    StackIndex index = NO_STACK;
    for (uint32_t i = stack->depth; i-- > 0;) {
        Node node = locate(space, stack->frames[i]);
        node.caller = index;
        node.end = stack->end;
        NodeTableSlot *slot = node_table_insert(&stacks->indices, node, NULL);
        if (slot->value == NO_STACK) {
            slot->value = stacks->nodes->len;
            g_array_append_val(stacks->nodes, node);
        }
        index = slot->value;
    }
    key_table_insert(&stacks->keys, stack->key, NULL)->value = index;
}

StackIndex image_stack(const Image *image, StackKey key)
{
    const StackIndex *index = image->stacks ? key_table_find(&image->stacks->keys, key) : NULL;
    return index ? *index : NO_STACK;
}

const Object *image_leaf_object(const Image *image, StackIndex stack)
{
    return stack == NO_STACK ? NULL : g_array_index(image->stacks->nodes, Node, stack).object;
}

static void write_map(const Image *image, const Charge *charge, const Node *node)
{
    static const ObjectKey unknown = {OBJECT_ANONYMOUS, "//anon"};
    const ObjectKey *key = node->object ? object_key(node->object) : &unknown;
    uint64_t place = place_of(node->frame);
    Record record = {
        .misc = PERF_RECORD_MISC_USER,
        .event = charge->event,
        .time = *image->now,
        .pid = image->pid,
        .tid = charge->tid,
        .map = {.start = place - place % MAP_GRAIN,
                .size = MAP_GRAIN,
                .offset = node->offset - node->offset % MAP_GRAIN,
                .path = key->kind == OBJECT_ANONYMOUS ? unknown.path : key->path,
                .build_id = key->build_id,
                .file = key->file},
    };
    encode_map(image->outlet->out, &record);
}

void image_write(Image *image, const Charge *charge, uint64_t amount)
{
    const Node *nodes = &g_array_index(stacks_of(image)->nodes, Node, 0);
    AddressSpace *space = target_thread(image->outlet->target, image->pid, charge->tid).space;
    g_autoptr(GArray) displaced = NULL;
    uint64_t chain[2 * MESSAGE_STACK_DEPTH];
    size_t length = 0;
    for (const Node *node = &nodes[charge->stack]; node != nodes; node = &nodes[node->caller]) {
        bool is_exact = length == 0 || (node->frame & FRAME_WAS_INTERRUPTED);
        if (is_exact)
            chain[length++] = PERF_CONTEXT_USER;
        chain[length++] = is_exact ? place_of(node->frame) : node->frame;
        Node present = locate(space, node->frame);
        if (present.object == node->object && present.offset == node->offset)
            continue;
        write_map(image, charge, node);
        if (!displaced)
            displaced = g_array_new(FALSE, FALSE, sizeof(Node));
        g_array_append_val(displaced, present);
    }
    SyntheticSample sample = {image->pid,      charge->tid, *image->now, amount,
                              charge->details, chain,       length,      nodes[charge->stack].end};
    synthetic_encode_sample(image->outlet->out, charge->event, &sample);
    for (guint i = 0; displaced && i < displaced->len; i++)
        write_map(image, charge, &g_array_index(displaced, Node, i));
    if (image->outlet->out->len > LARGEST_PENDING)
        image->outlet->flush(image->outlet);
}

void image_add(Image *image, const Charge *charge, uint64_t amount)
{
    sum_table_insert(&stacks_of(image)->sums, *charge, NULL)->value += amount;
}

static int compare_sums(const void *first, const void *second)
{
    const Charge *a = &((const SumTableSlot *)first)->key;
    const Charge *b = &((const SumTableSlot *)second)->key;
    if (a->stack != b->stack)
        return a->stack < b->stack ? -1 : 1;
    return (int)a->event->index - (int)b->event->index;
}

/* Stacks that were first seen together have much in common, so in that order they compress well. */
void image_write_sums(Image *image)
{
    if (!image->stacks || image->stacks->sums.count == 0)
        return;
    g_autoptr(GArray) sums = g_array_new(FALSE, FALSE, sizeof(SumTableSlot));
    TABLE_FOREACH(slot, &image->stacks->sums)
        g_array_append_val(sums, *slot);
    sum_table_clear(&image->stacks->sums);
    g_array_sort(sums, compare_sums);
    for (guint i = 0; i < sums->len; i++) {
        const SumTableSlot *sum = &g_array_index(sums, SumTableSlot, i);
        if (sum->value)
            image_write(image, &sum->key, sum->value);
    }
}
