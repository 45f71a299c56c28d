#include "stream/duplicates.h"

void duplicates_add_id(Duplicates *duplicates, uint64_t id, uint32_t purpose)
{
    number_table_insert(&duplicates->purposes, id, NULL)->value = purpose;
    duplicates->purpose_count = MAX(duplicates->purpose_count, purpose + 1);
}

void duplicates_clear(Duplicates *duplicates)
{
    number_table_clear(&duplicates->purposes);
    number_table_clear(&duplicates->winners);
}

static uint64_t key_for(int32_t tid, uint64_t purpose)
{
    return purpose << 32 | (uint32_t)tid;
}

bool duplicates_keep(Duplicates *duplicates, const Record *record)
{
    if (!duplicates->possible)
        return true;
    if (record->type == PERF_RECORD_EXIT) {
        for (uint32_t purpose = 0; purpose < duplicates->purpose_count; purpose++)
            number_table_remove(&duplicates->winners, key_for(record->tid, purpose));
    }
    const uint64_t *purpose = record->type == PERF_RECORD_SAMPLE
                                  ? number_table_find(&duplicates->purposes, record->sample.id)
                                  : NULL;
    if (!purpose)
        return true;
    bool added;
    NumberTableSlot *winner =
        number_table_insert(&duplicates->winners, key_for(record->tid, *purpose), &added);
    if (added)
        winner->value = record->sample.id;
    return winner->value == record->sample.id;
}
