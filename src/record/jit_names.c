#include "record/jit_names.h"

#include "target/jit_stored.h"

#include <errno.h>
#include <signal.h>

/* The value says that it was seen to have ended, and has had an interval for its last samples. */
TABLE_DEFINE(Pending, pending, JitImage *, bool, hash_pointer, TABLE_SAME)

struct JitNames {
    Jit *jit;
    JitRuntimes *runtimes;
    Pending pending;
};

JitNames *jit_names_new(Jit *jit, JitRuntimes *runtimes)
{
    JitNames *names = g_new(JitNames, 1);
    *names = (JitNames){.jit = jit, .runtimes = runtimes};
    return names;
}

void jit_names_free(JitNames *names)
{
    pending_clear(&names->pending);
    g_free(names);
}

void jit_names_observe(JitNames *names, const Record *record)
{
    if (names->runtimes)
        jit_runtimes_observe(names->runtimes, record);
    JitImage *image = jit_image(names->jit, record->pid);
    if (image && !image->loaded)
        pending_insert(&names->pending, image, NULL);
}

/* The first thread may exit long before the others. */
static bool has_ended(const JitImage *image)
{
    return image->replaced || (image->exited && kill(image->pid, 0) != 0 && errno == ESRCH);
}

static void store(JitNames *names, JitImage *image, GByteArray *out)
{
    if (image->hits.count) {
        jit_image_load(image);
        jit_stored_encode(image, out);
    }
    if (names->runtimes && image->exited)
        jit_runtimes_tidy(names->runtimes, image);
    jit_image_release(image);
}

static void await_exits(JitNames *names)
{
    int64_t since_us = g_get_monotonic_time();
    TABLE_FOREACH(slot, &names->pending)
        slot->key->exited |= jit_runtimes_await(names->runtimes, slot->key, since_us);
}

void jit_names_store(JitNames *names, bool all, GByteArray *out)
{
    if (all && names->runtimes)
        await_exits(names);
    /* A forked child may still run its parent's code. */
    g_auto(Pending) needed = {0};
    TABLE_FOREACH(slot, &names->pending) {
        if (slot->key->parent)
            pending_insert(&needed, slot->key->parent, NULL);
    }
    Pending left = {0};
    TABLE_FOREACH(slot, &names->pending) {
        if (all || (slot->value && !pending_find(&needed, slot->key)))
            store(names, slot->key, out);
        else
            pending_insert(&left, slot->key, NULL)->value = has_ended(slot->key);
    }
    pending_clear(&names->pending);
    names->pending = left;
}
