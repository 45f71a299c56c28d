/* Named spans on sonde's timeline, for C and C++. There is nothing to link.
 *
 *     void draw(void)
 *     {
 *         SONDE_MARK_SCOPE("draw");
 *         ...
 *     }
 *
 * As the program loads, it looks among its ancestors for a `sonde record`. Without one, a mark is a
 * load and a branch. With one, marks go into shared memory: they never wait, hold no descriptor,
 * leave errno alone, and may be made in any thread, in a signal handler and after a fork.
 *
 * Define SONDE_NO_MARKS to compile them away. */
#ifndef SONDE_MARK_H
#define SONDE_MARK_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
    const char *name;
    uint64_t start; /* 0 if it is not being recorded. */
} SondeMark;

/* Begins a span. The name must last until its end; its first 99 bytes are kept. */
static inline SondeMark sonde_mark_begin(const char *name);

/* Puts the span on the track of the calling thread. A span that never ends is not recorded. */
static inline void sonde_mark_end(const SondeMark *mark);

/* The same, with a text about this one span, which gets what the name leaves of the 99 bytes. */
static inline void sonde_mark_end_with(const SondeMark *mark, const char *detail);

/* Marks an instant. */
static inline void sonde_mark(const char *name);

/* A span from here to the end of the block. */
#define SONDE_MARK_SCOPE(name)                                                                     \
    __attribute__((cleanup(sonde_mark_end), unused)) const SondeMark SONDE_MARK_JOIN(              \
        sonde_mark_scope_, __COUNTER__) = sonde_mark_begin(name)

/* The rest is not for programs to use. */

#define SONDE_MARK_PASTE(a, b) a##b
#define SONDE_MARK_JOIN(a, b) SONDE_MARK_PASTE(a, b)

/* The recorder holds a sealed memory file of this name, at this descriptor. Programs carry the
 * layout below with them, so another layout needs another name. */
#define SONDE_MARK_FILE "sonde-marks-1"
#define SONDE_MARK_DESCRIPTOR 47
#define SONDE_MARK_SLOTS 32768U

enum {
    SONDE_MARK_FREE,
    SONDE_MARK_CLAIMED,
    SONDE_MARK_FULL
};

/* The same on 32 and 64 bits. */
typedef struct {
    uint64_t start;
    uint64_t end;
    int32_t pid;
    int32_t tid;
    uint8_t state;
    char text[103]; /* The name and the detail, each ending in a zero. */
} SondeMarkSlot;

typedef struct {
    uint32_t is_on;
    int32_t clock;
    char apart[56]; /* Keeps those two off the cache line that every mark writes. */
    uint32_t tickets;
    uint32_t dropped;
    char rest[56];
    SondeMarkSlot slots[SONDE_MARK_SLOTS];
} SondeMarkBoard;

#if defined(SONDE_NO_MARKS) || !defined(__linux__)

static inline uint64_t sonde_mark_now(void)
{
    return 0;
}

static inline void sonde_mark_post(const SondeMark *mark, const char *detail, int is_instant)
{
    (void)mark;
    (void)detail;
    (void)is_instant;
}

#else

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#if !defined(_DEFAULT_SOURCE) && !defined(_GNU_SOURCE) && !defined(_BSD_SOURCE)
#error "sonde/mark.h needs more than ISO C: compile with -D_DEFAULT_SOURCE, or with -std=gnu17"
#endif

#ifdef __cplusplus
#define SONDE_MARK_CAST(Type, value) static_cast<Type>(value)
extern "C" {
#else
#define SONDE_MARK_CAST(Type, value) ((Type)(value))
#endif

/* Weak, so that all the files of a program share them. */
extern SondeMarkBoard *sonde_mark_board_1;
extern int sonde_mark_has_looked_1;
__attribute__((weak)) SondeMarkBoard *sonde_mark_board_1;
__attribute__((weak)) int sonde_mark_has_looked_1;

#ifdef __cplusplus
}
#endif

/* 0 if it cannot be told. */
static inline long sonde_mark_parent_of(long pid)
{
    char text[128];
    snprintf(text, sizeof text, "/proc/%ld/stat", pid);
    int file = open(text, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return 0;
    ssize_t size = read(file, text, sizeof text - 1);
    close(file);
    text[size > 0 ? size : 0] = '\0';
    const char *name_end = strrchr(text, ')');
    return name_end && strlen(name_end) > 4 ? strtol(name_end + 4, NULL, 10) : 0;
}

/* Nothing is opened but the recorder's file, and that only if it is this user's. */
static inline void sonde_mark_join(long pid)
{
    static const char expected[] = "/memfd:" SONDE_MARK_FILE " (deleted)";
    char path[64];
    char link[sizeof expected];
    snprintf(path, sizeof path, "/proc/%ld/fd/%d", pid, SONDE_MARK_DESCRIPTOR);
    if (readlink(path, link, sizeof link) != sizeof expected - 1 ||
        memcmp(link, expected, sizeof expected - 1) != 0)
        return;
    int file = open(path, O_RDWR | O_CLOEXEC);
    if (file < 0)
        return;
    struct stat status;
    void *memory = MAP_FAILED;
    if (fstat(file, &status) == 0 && status.st_uid == geteuid() &&
        status.st_size == sizeof(SondeMarkBoard))
        memory = mmap(NULL, sizeof(SondeMarkBoard), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    if (memory != MAP_FAILED)
        sonde_mark_board_1 = SONDE_MARK_CAST(SondeMarkBoard *, memory);
}

/* Before main, while the program still has its parents, its user and its view of /proc. */
__attribute__((constructor(101))) static void sonde_mark_look(void)
{
    if (sonde_mark_has_looked_1)
        return;
    sonde_mark_has_looked_1 = 1;
    int saved = errno;
    long pid = getauxval(AT_SECURE) ? 0 : getppid();
    for (int steps = 0; pid > 0 && steps < 64; steps++) {
        sonde_mark_join(pid);
        pid = sonde_mark_board_1 ? 0 : sonde_mark_parent_of(pid);
    }
    errno = saved;
}

__attribute__((noinline, unused)) static uint64_t sonde_mark_read_clock(void)
{
    SondeMarkBoard *board = sonde_mark_board_1;
    struct timespec now = {0, 0};
    int saved = errno;
    if (__atomic_load_n(&board->is_on, __ATOMIC_RELAXED))
        clock_gettime(board->clock, &now);
    errno = saved;
    return SONDE_MARK_CAST(uint64_t, now.tv_sec) * 1000000000U +
           SONDE_MARK_CAST(uint64_t, now.tv_nsec);
}

static inline uint64_t sonde_mark_now(void)
{
    return __builtin_expect(sonde_mark_board_1 != NULL, 0) ? sonde_mark_read_clock() : 0;
}

/* Cuts between characters of UTF-8, and returns the bytes written. */
static inline size_t sonde_mark_copy(char *to, const char *text, size_t most)
{
    size_t size = 0;
    for (; text && size < most && text[size]; size++)
        to[size] = text[size];
    while (text && size > 0 && (text[size] & 0xc0) == 0x80)
        size--;
    to[size] = '\0';
    return size + 1;
}

/* A slot that the recorder has not yet emptied costs the mark, and never a wait. */
__attribute__((noinline, unused)) static void sonde_mark_post(const SondeMark *mark,
                                                              const char *detail, int is_instant)
{
    SondeMarkBoard *board = sonde_mark_board_1;
    uint64_t end = is_instant ? mark->start : sonde_mark_read_clock();
    if (!end)
        return;
    uint32_t ticket = __atomic_fetch_add(&board->tickets, 1, __ATOMIC_RELAXED);
    SondeMarkSlot *slot = &board->slots[ticket % SONDE_MARK_SLOTS];
    uint8_t state = SONDE_MARK_FREE;
    if (!__atomic_compare_exchange_n(&slot->state, &state, SONDE_MARK_CLAIMED, 0, __ATOMIC_ACQUIRE,
                                     __ATOMIC_RELAXED)) {
        __atomic_fetch_add(&board->dropped, 1, __ATOMIC_RELAXED);
        return;
    }
    slot->start = mark->start;
    slot->end = end;
    slot->pid = getpid();
    slot->tid = SONDE_MARK_CAST(int32_t, syscall(SYS_gettid));
    size_t used = sonde_mark_copy(slot->text, mark->name, 99);
    sonde_mark_copy(slot->text + used, detail, 100 - used);
    __atomic_store_n(&slot->state, SONDE_MARK_FULL, __ATOMIC_RELEASE);
}

#endif

static inline SondeMark sonde_mark_begin(const char *name)
{
    SondeMark mark = {name, sonde_mark_now()};
    return mark;
}

static inline void sonde_mark_end_with(const SondeMark *mark, const char *detail)
{
    if (mark->start)
        sonde_mark_post(mark, detail, 0);
}

static inline void sonde_mark_end(const SondeMark *mark)
{
    sonde_mark_end_with(mark, "");
}

static inline void sonde_mark(const char *name)
{
    SondeMark mark = sonde_mark_begin(name);
    if (mark.start)
        sonde_mark_post(&mark, "", 1);
}

#endif
