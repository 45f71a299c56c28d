#include "object/preload.h"

#include "object/object_parts.h"

#include <stdatomic.h>

enum {
    MOST_THREADS = 8,
};

struct Preload {
    bool want_source;
    GHashTable *seen; /* Of Object. */
    GArray *chores;   /* Of ObjectChores. */
    atomic_uint next;
};

Preload *preload_new(bool want_source)
{
    Preload *preload = g_new0(Preload, 1);
    preload->want_source = want_source;
    preload->seen = g_hash_table_new(NULL, NULL);
    preload->chores = g_array_new(FALSE, FALSE, sizeof(ObjectChores));
    return preload;
}

void preload_free(Preload *preload)
{
    g_hash_table_unref(preload->seen);
    g_array_unref(preload->chores);
    g_free(preload);
}

void preload_add(Preload *preload, Object *object, uint64_t offset)
{
    if (!g_hash_table_add(preload->seen, object))
        return;
    ObjectChores chores = object_plan_chores(object, offset, preload->want_source);
    if (chores.object)
        g_array_append_val(preload->chores, chores);
}

static int largest_first(const void *left, const void *right)
{
    const ObjectChores *a = left;
    const ObjectChores *b = right;
    return (a->size < b->size) - (a->size > b->size);
}

static void *work(void *data)
{
    Preload *preload = data;
    for (unsigned i; (i = preload->next++) < preload->chores->len;)
        object_do_chores(&g_array_index(preload->chores, ObjectChores, i));
    return NULL;
}

void preload_run(Preload *preload)
{
    g_array_sort(preload->chores, largest_first);
    unsigned count = MIN(MIN(g_get_num_processors(), MOST_THREADS), preload->chores->len);
    /* This thread is the first, and also does the work of any that cannot be started. */
    GThread *threads[MOST_THREADS] = {0};
    for (unsigned i = 1; i < count; i++)
        threads[i] = g_thread_try_new("sonde-symbols", work, preload, NULL);
    work(preload);
    for (unsigned i = 1; i < count; i++)
        g_clear_pointer(&threads[i], g_thread_join);
}
