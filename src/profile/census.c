#include "profile/census.h"

#include "base/table.h"
#include "stream/replay.h"
#include "unwind/pipeline.h"

enum {
    HOT_PERCENT = 1
};

TABLE_DEFINE(HitCounts, hit_counts, Object *, uint64_t, hash_pointer, TABLE_SAME)

typedef struct {
    HitCounts by_object;
    uint64_t total;
} Counts;

static bool count_leaf(void *data, const Hit *hit, GError **error)
{
    Counts *counts = data;
    counts->total++;
    Object *object = hit->stack->frames[0].object;
    if (object)
        hit_counts_insert(&counts->by_object, object, NULL)->value++;
    return true;
}

/* The real reading reports whatever is wrong with the file. */
static GHashTable *find_hot_objects(const char *path)
{
    Header header;
    header_init(&header);
    Target *target = target_new(&header, &(ObjectStoreOptions){0});
    Pipeline *pipeline = pipeline_new(&header, target);
    Counts counts = {0};
    pipeline_set_sink(pipeline,
                      &(Sink){.sample = count_leaf, .data = &counts, .leaves_only = true});
    Reader *reader = replay_open(path, true, &header, NULL, NULL);
    if (reader && replay_file(reader, &header, pipeline_dispatch, pipeline, NULL, NULL, NULL))
        pipeline_finish(pipeline, NULL);

    GHashTable *hot = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    TABLE_FOREACH(slot, &counts.by_object) {
        if (slot->value * 100 >= counts.total * HOT_PERCENT)
            g_hash_table_add(hot, g_strdup(object_key(slot->key)->path));
    }
    hit_counts_clear(&counts.by_object);
    g_clear_pointer(&reader, reader_free);
    pipeline_free(pipeline);
    target_free(target);
    header_clear(&header);
    return hot;
}

bool census_is_hot(void *data, const char *path)
{
    Census *census = data;
    if (!census->taken && !g_str_equal(census->path, "-") &&
        g_file_test(census->path, G_FILE_TEST_IS_REGULAR | G_FILE_TEST_IS_DIR))
        census->hot = find_hot_objects(census->path);
    census->taken = true;
    return !census->hot || g_hash_table_contains(census->hot, path);
}

void census_clear(Census *census)
{
    g_clear_pointer(&census->hot, g_hash_table_unref);
}
