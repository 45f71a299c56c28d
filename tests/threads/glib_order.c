/* Tells ThreadSanitizer of the order that GLib's locks, queues and reference counts give to
 * threads. GLib makes them of futexes and atomics, in code that is not instrumented. The linker
 * sends sonde's calls here, in that build alone: meson.build lists the functions. */
#include <glib.h>

/* The sanitizer's runtime has these. Its header differs between compilers. */
void acquire(const void *address) __asm__("__tsan_acquire");
void release(const void *address) __asm__("__tsan_release");
void look_away(const char *file, int line) __asm__("AnnotateIgnoreWritesBegin");
void look_again(const char *file, int line) __asm__("AnnotateIgnoreWritesEnd");

/* Begins the definition of a wrapper, in which real_NAME is GLib's own function. */
#define WRAP(name)                                                                                 \
    __typeof__(name) real_##name __asm__("__real_" #name);                                         \
    __typeof__(name) wrap_##name __asm__("__wrap_" #name);

/* For a call that allocates and frees GLib's private memory under GLib's private lock. */
#define UNWATCHED(statement)                                                                       \
    do {                                                                                           \
        look_away(__FILE__, __LINE__);                                                             \
        statement;                                                                                 \
        look_again(__FILE__, __LINE__);                                                            \
    } while (0)

WRAP(g_mutex_lock)
void wrap_g_mutex_lock(GMutex *mutex)
{
    real_g_mutex_lock(mutex);
    acquire(mutex);
}

WRAP(g_mutex_unlock)
void wrap_g_mutex_unlock(GMutex *mutex)
{
    release(mutex);
    real_g_mutex_unlock(mutex);
}

WRAP(g_cond_wait)
void wrap_g_cond_wait(GCond *condition, GMutex *mutex)
{
    release(mutex);
    real_g_cond_wait(condition, mutex);
    acquire(mutex);
}

WRAP(g_cond_wait_until)
gboolean wrap_g_cond_wait_until(GCond *condition, GMutex *mutex, gint64 due)
{
    release(mutex);
    gboolean signalled = real_g_cond_wait_until(condition, mutex, due);
    acquire(mutex);
    return signalled;
}

WRAP(g_async_queue_push)
void wrap_g_async_queue_push(GAsyncQueue *queue, void *item)
{
    release(queue);
    UNWATCHED(real_g_async_queue_push(queue, item));
}

WRAP(g_async_queue_push_front)
void wrap_g_async_queue_push_front(GAsyncQueue *queue, void *item)
{
    release(queue);
    UNWATCHED(real_g_async_queue_push_front(queue, item));
}

static void *received(GAsyncQueue *queue, void *item)
{
    if (item)
        acquire(queue);
    return item;
}

WRAP(g_async_queue_pop)
void *wrap_g_async_queue_pop(GAsyncQueue *queue)
{
    void *item;
    UNWATCHED(item = real_g_async_queue_pop(queue));
    return received(queue, item);
}

WRAP(g_async_queue_try_pop)
void *wrap_g_async_queue_try_pop(GAsyncQueue *queue)
{
    void *item;
    UNWATCHED(item = real_g_async_queue_try_pop(queue));
    return received(queue, item);
}

WRAP(g_async_queue_timeout_pop)
void *wrap_g_async_queue_timeout_pop(GAsyncQueue *queue, guint64 timeout)
{
    void *item;
    UNWATCHED(item = real_g_async_queue_timeout_pop(queue, timeout));
    return received(queue, item);
}

/* Whoever drops the last reference comes after all who dropped one. That has to be said before the
 * call, which frees, so a lock that the sanitizer cannot see keeps the two in the same order. */
static GMutex dropping;
static _Thread_local unsigned drop_depth;

static void begin_drop(const void *object)
{
    if (drop_depth++ == 0)
        real_g_mutex_lock(&dropping);
    acquire(object);
    release(object);
}

static void end_drop(void)
{
    if (--drop_depth == 0)
        real_g_mutex_unlock(&dropping);
}

WRAP(g_async_queue_unref)
void wrap_g_async_queue_unref(GAsyncQueue *queue)
{
    begin_drop(queue);
    real_g_async_queue_unref(queue);
    end_drop();
}

WRAP(g_bytes_unref)
void wrap_g_bytes_unref(GBytes *bytes)
{
    if (!bytes)
        return;
    begin_drop(bytes);
    real_g_bytes_unref(bytes);
    end_drop();
}

WRAP(g_atomic_rc_box_release_full)
void wrap_g_atomic_rc_box_release_full(void *box, GDestroyNotify clear)
{
    begin_drop(box);
    real_g_atomic_rc_box_release_full(box, clear);
    end_drop();
}

WRAP(g_quark_from_static_string)
GQuark wrap_g_quark_from_static_string(const char *name)
{
    GQuark quark;
    UNWATCHED(quark = real_g_quark_from_static_string(name));
    return quark;
}
