#include "record/locks.h"

#include "core/lock_message.h"
#include "object/variables.h"
#include "record/ongoing.h"

#include <inttypes.h>

typedef struct {
    Ongoing wait;
    uint64_t mutex;  /* The one that it waits for, or 0. */
    uint64_t blamed; /* Holders have been charged with its wait up to this time. */
    GList link;      /* Among that mutex's waiters. */
} Waiter;

/* A mutex that has waiters, or had one that gave up. */
typedef struct {
    GQueue waiters;
    uint64_t details;
    uint64_t unblamed; /* The time of those that gave up. */
    int32_t owner;     /* 0 if unknown. */
    bool is_stuck;     /* The owner waits itself, and has been charged there. */
} Contest;

TABLE_DEFINE(WaiterTable, waiter_table, int32_t, Waiter *, hash_u64, TABLE_SAME)
TABLE_DEFINE(ContestTable, contest_table, uint64_t, Contest, hash_u64, TABLE_SAME)

/* What it keeps for an image. */
typedef struct {
    WaiterTable waiters;
    ContestTable contests;
} Contention;

typedef struct {
    Listener listener;
    const Event *wait;
    const Event *held;
    WrittenDetails written;
    GHashTable *variables; /* Of Variables, by Object. */
} Locks;

static void start(Listener *self, Header *live)
{
    Locks *locks = (Locks *)self;
    locks->wait = synthetic_add_event(live, SYNTHETIC_LOCK_WAIT);
    locks->held = synthetic_add_event(live, SYNTHETIC_LOCK_HELD);
}

static Contention *contention_of(Image *image)
{
    if (!image->topics[TOPIC_LOCKS])
        image->topics[TOPIC_LOCKS] = g_new0(Contention, 1);
    return image->topics[TOPIC_LOCKS];
}

/* Only code is among the maps, and an object's variables follow its code. */
static char *name_global(Locks *locks, const Image *image, int32_t tid, const LockMessage *lock)
{
    const AddressSpace *space = target_thread(image->outlet->target, image->pid, tid).space;
    Object *object = NULL;
    for (uint32_t i = 0; i < space->count && space->mappings[i].start <= lock->address; i++)
        object = space->mappings[i].object;
    if (!object)
        return NULL;
    if (!g_hash_table_contains(locks->variables, object))
        g_hash_table_insert(locks->variables, object, variables_new(object));
    return variables_describe(g_hash_table_lookup(locks->variables, object), lock->link_address);
}

static Charge charge_for(Locks *locks, Image *image, int32_t tid, const LockMessage *lock)
{
    static const struct {
        const char *noun;
        const char *operation;
    } kinds[LOCK_KIND_COUNT] = {
        [LOCK_MUTEX] = {"mutex", "lock"},        [LOCK_READ] = {"rwlock", "read-lock"},
        [LOCK_WRITE] = {"rwlock", "write-lock"}, [LOCK_CONDITION] = {"condition", "wait"},
        [LOCK_BARRIER] = {"barrier", "wait"},    [LOCK_SEMAPHORE] = {"semaphore", "wait"},
        [LOCK_JOIN] = {"thread", "join"},
    };
    const char *noun = kinds[lock->kind].noun;
    g_autofree char *global = lock->link_address ? name_global(locks, image, tid, lock) : NULL;
    g_autofree char *name = global ? g_strconcat(noun, " ", global, NULL)
                                   : g_strdup_printf("%s 0x%" PRIx64, noun, lock->address);
    Details details = {{[DETAIL_LOCK] = lock->address ? name : noun,
                        [DETAIL_OPERATION] = kinds[lock->kind].operation}};
    return (Charge){locks->wait, tid, image_stack(image, lock->stack),
                    synthetic_encode_details(image->outlet->out, &locks->written, &details)};
}

/* The part of its wait that no holder has yet been charged with, and that one now is. */
static uint64_t take_blame(const Locks *locks, const Image *image, Waiter *waiter)
{
    if (time_between(waiter->wait.current.start, *image->now) < locks->listener.parameter)
        return 0;
    uint64_t amount = time_between(waiter->blamed, *image->now);
    waiter->blamed = *image->now;
    return amount;
}

/* The time from the last release until the waiter runs is no holder's doing. */
static void leave_contest(const Locks *locks, Image *image, Waiter *waiter, bool has_won)
{
    ContestTable *contests = &contention_of(image)->contests;
    Contest *contest = contest_table_find(contests, waiter->mutex);
    if (!contest)
        return;
    g_queue_unlink(&contest->waiters, &waiter->link);
    if (has_won)
        contest->owner = waiter->wait.charge.tid;
    else if (!contest->is_stuck)
        contest->unblamed += take_blame(locks, image, waiter);
    if (contest->waiters.length == 0 && contest->unblamed == 0)
        contest_table_remove(contests, waiter->mutex);
    waiter->mutex = 0;
}

static Waiter *waiter_of(Image *image, int32_t tid)
{
    Waiter **waiter = &waiter_table_insert(&contention_of(image)->waiters, tid, NULL)->value;
    if (!*waiter) {
        *waiter = g_new0(Waiter, 1);
        (*waiter)->link.data = *waiter;
    }
    return *waiter;
}

static void begin_wait(Locks *locks, Image *image, int32_t tid, const LockMessage *lock)
{
    Waiter *waiter = waiter_of(image, tid);
    leave_contest(locks, image, waiter, false);
    Charge charge = charge_for(locks, image, tid, lock);
    ongoing_begin(&waiter->wait, &charge, lock->start);
    if (lock->kind != LOCK_MUTEX || !lock->address)
        return;
    waiter->mutex = lock->address;
    waiter->blamed = lock->start;
    Contest *contest =
        &contest_table_insert(&contention_of(image)->contests, lock->address, NULL)->value;
    contest->details = charge.details;
    contest->owner = lock->owner;
    g_queue_push_tail_link(&contest->waiters, &waiter->link);
}

static void end_wait(Locks *locks, Image *image, const Message *message, const LockMessage *lock)
{
    Waiter *waiter = waiter_of(image, message->tid);
    leave_contest(locks, image, waiter, message->kind == MESSAGE_LOCK_TAKEN);
    Charge charge = waiter->wait.current.start == lock->start
                        ? waiter->wait.charge
                        : charge_for(locks, image, message->tid, lock);
    uint64_t rest = ongoing_end(&waiter->wait, lock->start, message->time);
    if (charge.event && time_between(lock->start, message->time) >= locks->listener.parameter)
        image_add(image, &charge, rest);
}

static void blame(const Locks *locks, Image *image, Contest *contest, int32_t tid, StackIndex stack)
{
    uint64_t amount = contest->unblamed;
    contest->unblamed = 0;
    for (const GList *link = contest->waiters.head; link; link = link->next)
        amount += take_blame(locks, image, link->data);
    image_add(image, &(Charge){locks->held, tid, stack, contest->details}, amount);
}

static void release(const Locks *locks, Image *image, int32_t tid, const LockMessage *lock)
{
    ContestTable *contests = &contention_of(image)->contests;
    Contest *contest = contest_table_find(contests, lock->address);
    if (!contest)
        return;
    blame(locks, image, contest, tid, image_stack(image, lock->stack));
    contest->owner = 0;
    contest->is_stuck = false;
    if (contest->waiters.length == 0)
        contest_table_remove(contests, lock->address);
}

static void receive(Listener *self, Image *image, const Message *message)
{
    const LockMessage *lock = message_body(message, LockMessage);
    if (MESSAGE_TOPIC(message->kind) != TOPIC_LOCKS || !lock || lock->kind >= LOCK_KIND_COUNT)
        return;
    if (message->kind == MESSAGE_LOCK_WAIT)
        begin_wait((Locks *)self, image, message->tid, lock);
    else if (message->kind == MESSAGE_LOCK_RELEASE)
        release((Locks *)self, image, message->tid, lock);
    else
        end_wait((Locks *)self, image, message, lock);
}

/* In a deadlock no holder lets go, but each is known to be where it waits itself. */
static void flush(Listener *self, Image *image)
{
    Contention *contention = contention_of(image);
    TABLE_FOREACH(slot, &contention->waiters)
        ongoing_settle(&slot->value->wait, image, self->parameter);
    TABLE_FOREACH(slot, &contention->contests) {
        Waiter **owner = waiter_table_find(&contention->waiters, slot->value.owner);
        if (!owner || !(*owner)->mutex || !(*owner)->wait.current.charged)
            continue;
        slot->value.is_stuck = true;
        blame((Locks *)self, image, &slot->value, slot->value.owner, (*owner)->wait.charge.stack);
    }
}

static void end_thread(Listener *self, Image *image, int32_t tid)
{
    g_autofree Waiter *waiter = waiter_of(image, tid);
    leave_contest((Locks *)self, image, waiter, false);
    waiter_table_remove(&contention_of(image)->waiters, tid);
}

static void end(Listener *self, Image *image, int32_t tid)
{
    g_autofree Contention *contention = g_steal_pointer(&image->topics[TOPIC_LOCKS]);
    if (!contention)
        return;
    TABLE_FOREACH(slot, &contention->contests) {
        if (!slot->value.is_stuck)
            blame((Locks *)self, image, &slot->value, tid, NO_STACK);
    }
    TABLE_FOREACH(slot, &contention->waiters)
        g_free(slot->value);
    waiter_table_clear(&contention->waiters);
    contest_table_clear(&contention->contests);
}

static void free_locks(Listener *self)
{
    Locks *locks = (Locks *)self;
    written_details_clear(&locks->written);
    g_hash_table_unref(locks->variables);
    g_free(locks);
}

Listener *locks_listener_new(uint64_t threshold)
{
    Locks *locks = g_new0(Locks, 1);
    locks->listener = (Listener){
        .topic = TOPIC_LOCKS,
        .flag = "--locks",
        .parameter = threshold,
        .loss = "so waits are missing, and one whose end was dropped is too long",
        .start = start,
        .receive = receive,
        .flush = flush,
        .end_thread = end_thread,
        .end = end,
        .free = free_locks,
    };
    locks->variables = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)variables_free);
    return &locks->listener;
}
