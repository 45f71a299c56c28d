/* Calls whose number, values and callers are known, for `record --probe`. */
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define KEPT __attribute__((noipa))

enum {
    CALLS = 20,
    THREADS = 3,
};

static volatile long sink;
static jmp_buf escape;

#ifdef WITH_LIBRARY
long library_scale(long factor);
#endif

KEPT void handle(int id, const char *name)
{
    sink += id + name[0];
}

KEPT void twin_left(int left)
{
    sink += left;
}

KEPT void twin_right(int right)
{
    sink -= right;
}

KEPT void empty(void)
{
}

KEPT void serve(void)
{
    for (int i = 0; i < CALLS; i++) {
        handle(i - 3, i % 2 ? "odd" : "even");
        twin_left(i);
        twin_right(100 + i);
    }
    empty();
    sink++;
}

static long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

/* Prints each call's id, and the time that it took as seen from inside and from outside. */
KEPT long descend(int id, int depth, int jumps)
{
    long start = now();
    nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    if (depth > 0) {
        long before = now();
        long inside = descend(id + 1, depth - 1, jumps);
        printf("%d %ld %ld\n", id + 1, inside, now() - before);
    } else if (jumps) {
        longjmp(escape, 1);
    }
    return now() - start;
}

static void *call_descend(void *first_id)
{
    int id = *(int *)first_id;
    long before = now();
    long inside = descend(id, 3, 0);
    printf("%d %ld %ld\n", id, inside, now() - before);
    return NULL;
}

static void recurse(void)
{
    if (!setjmp(escape))
        descend(900, 2, 1);
    int ids[THREADS + 1] = {0, 100, 200, 300};
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, call_descend, &ids[i + 1]);
    call_descend(&ids[0]);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    if (strcmp(mode, "wait") == 0) {
        puts("ready");
        fflush(stdout);
        getchar();
    }
    if (strcmp(mode, "recurse") == 0)
        recurse();
    else
        serve();
    for (long i = strcmp(mode, "flood") == 0 ? strtol(argv[2], NULL, 10) : 0; i > 0; i--)
        twin_left(1);
    while (strcmp(mode, "burn") == 0 && clock() < CLOCKS_PER_SEC / 10)
        free(strdup(mode));
#ifdef WITH_LIBRARY
    sink += library_scale(7);
#endif
    return 0;
}
