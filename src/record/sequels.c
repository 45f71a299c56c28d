#include "record/sequels.h"

#include "perfdata/encode.h"

enum {
    /* The kernel writes this type for none of sonde's events. */
    RECORD_SEQUEL = PERF_RECORD_AUX,
};

struct Sequels {
    GHashTable *latest; /* Of Walked, by thread. */
    uint64_t chain[CHAIN_MAX_ENTRIES];
};

Sequels *sequels_new(void)
{
    Sequels *sequels = g_new(Sequels, 1);
    sequels->latest = g_hash_table_new_full(g_int_hash, g_int_equal, NULL, g_free);
    return sequels;
}

void sequels_free(Sequels *sequels)
{
    g_hash_table_unref(sequels->latest);
    g_free(sequels);
}

static size_t size_with_chain(const Walked *walked)
{
    return sizeof *walked + (walked->kernel_words + walked->user_words) * sizeof(uint64_t);
}

void sequel_encode(GByteArray *out, const Event *event, const Walked *walked)
{
    Record record = {.type = RECORD_SEQUEL,
                     .event = event,
                     .time = walked->time,
                     .pid = walked->pid,
                     .tid = walked->tid};
    encode_kernel_record(out, &record, walked, size_with_chain(walked));
}

bool sequels_take(Sequels *sequels, const Record *record, const Target *target)
{
    if (record->type == PERF_RECORD_LOST)
        g_hash_table_remove_all(sequels->latest);
    if (record->type == PERF_RECORD_EXIT)
        g_hash_table_remove(sequels->latest, &record->tid);
    /* A probe in the kernel is walked for every task on the machine. */
    if (record->type == RECORD_SEQUEL && target_knows_thread(target, record->tid)) {
        Walked *walked =
            g_memdup2(record->bytes + RECORD_HEADER_SIZE, record->size - RECORD_HEADER_SIZE);
        g_hash_table_replace(sequels->latest, &walked->tid, walked);
    }
    return record->type == RECORD_SEQUEL;
}

static bool carry_on(Sequels *sequels, const Walked *walked, const Hit *hit, Stack *stack)
{
    uint32_t first = 0;
    while (stack->frames[first].kind != FRAME_USER)
        first++;
    const uint64_t *words = walked_chain(walked) + walked->kernel_words;
    size_t copied = chain_from_frames(stack->frames + first, stack->depth - first, sequels->chain);
    if (copied > walked->user_words || memcmp(sequels->chain, words, copied * sizeof *words) != 0)
        return false;
    if (stack->end == UNWIND_END_WHOLE)
        return true;
    size_t count = chain_from_frames(stack->frames, first, sequels->chain);
    memcpy(sequels->chain + count, words, walked->user_words * sizeof *words);
    Record record = *hit->record;
    record.sample.chain =
        (Words){(const uint8_t *)sequels->chain, (uint32_t)count + walked->user_words};
    record.sample.end = walked->end;
    chain_resolve(&record, hit->spaces, true, stack);
    return true;
}

bool sequels_apply(Sequels *sequels, const Hit *hit, Stack *stack)
{
    g_autofree void *walked = NULL;
    return g_hash_table_steal_extended(sequels->latest, &hit->record->tid, NULL, &walked) &&
           carry_on(sequels, walked, hit, stack);
}
