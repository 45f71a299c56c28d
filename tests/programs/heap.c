/* usage: heap SCENE [ARGUMENT]...
 * Each scene allocates in functions that are named for what they do, by amounts that are plain from
 * their text. Nothing here uses a stream, which has buffers of its own. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

/* The statement after the body keeps its last call from becoming a jump. */
#define SITE(name, ...)                                                                            \
    static __attribute__((noinline, used)) void name(void)                                         \
    {                                                                                              \
        __VA_ARGS__;                                                                               \
        __asm__ volatile("" ::: "memory");                                                         \
    }
#define TIMES(count) for (long i = 0; i < (count); i++)
#define CHECK(condition) ((condition) ? (void)0 : _exit(99))

enum {
    PAGE = 65536
};

static char **arguments;
static void *volatile kept[1000];
static void *volatile held;
static __thread void *volatile held_by_thread;
static volatile size_t impossible = SIZE_MAX - 100000;

static void *use(void *block)
{
    __asm__ volatile("" : "+r"(block) : : "memory");
    return block;
}

static void *map(size_t size, int protection)
{
    return mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void run_thread(void *(*routine)(void *))
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, routine, NULL) == 0 && pthread_join(thread, NULL) == 0);
}

/* Stale copies of a pointer would make its block look reachable. */
SITE(wipe_stack, char bytes[16384]; explicit_bzero(bytes, sizeof bytes))

SITE(by_malloc, TIMES(100) free(use(malloc(10))))
SITE(by_calloc, TIMES(100) free(use(calloc(4, 5))))
SITE(by_realloc, TIMES(100) free(use(realloc(use(NULL), 30))))
SITE(by_reallocarray, TIMES(100) free(use(reallocarray(use(NULL), 4, 10))))
SITE(by_posix_memalign, void *block;
     TIMES(100) free(posix_memalign(&block, 64, 50) ? NULL : use(block)))
SITE(by_aligned_alloc, TIMES(100) free(use(aligned_alloc(64, 64))))
SITE(by_memalign, TIMES(100) free(use(memalign(64, 70))))
SITE(by_valloc, TIMES(100) free(use(valloc(80))))
SITE(by_mmap, TIMES(100) munmap(map(9000, PROT_READ | PROT_WRITE), 9000))
// NOLINTNEXTLINE(clang-analyzer-optin.portability.UnixAPI): an empty block is the point.
SITE(by_nothing, TIMES(100) free(use(malloc(0))))
SITE(failing, errno = 0; CHECK(!use(malloc(impossible)) && errno == ENOMEM))
SITE(reserving, held = map(PAGE, PROT_NONE))
SITE(entries, by_malloc(), by_calloc(), by_realloc(), by_reallocarray(), by_posix_memalign(),
     by_aligned_alloc(), by_memalign(), by_valloc(), by_mmap(), by_nothing(), failing(),
     reserving())

SITE(before_peak, free(use(malloc(700000))))
SITE(through_peak, held = malloc(100000))
SITE(at_peak, TIMES(1000) kept[i] = malloc(1000))
SITE(after_peak, kept[0] = malloc(500000))
SITE(not_grown, kept[1] = malloc(300); CHECK(!use(realloc(kept[1], impossible))))
SITE(growing, kept[2] = malloc(10); TIMES(10) kept[2] = realloc(kept[2], 100 * (size_t)(i + 1)))
SITE(peak, before_peak(); through_peak(); at_peak(); TIMES(1000) free(kept[i]); after_peak();
     not_grown(); growing())

SITE(holed, held = map(4 * PAGE, PROT_READ | PROT_WRITE); munmap((char *)held + PAGE, PAGE))
SITE(to_be_moved, kept[0] = map(PAGE, PROT_READ | PROT_WRITE))
SITE(moved, kept[0] = mremap(kept[0], PAGE, 5 * PAGE, MREMAP_MAYMOVE))
SITE(covered, kept[1] = map(2 * PAGE, PROT_READ | PROT_WRITE);
     held = mmap(kept[1], PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0))
SITE(maps, holed(), to_be_moved(), moved(), covered())

SITE(in_global, kept[0] = malloc(100))
SITE(in_block, *(void *volatile *)kept[0] = malloc(200))
// NOLINTNEXTLINE(bugprone-misplaced-pointer-arithmetic-in-alloc): only this pointer is kept.
SITE(by_its_middle, kept[1] = (char *)malloc(300) + 150)
SITE(in_thread_local, held_by_thread = malloc(400))
SITE(in_map, kept[2] = map(PAGE, PROT_READ | PROT_WRITE); *(void *volatile *)kept[2] = malloc(500))
SITE(in_reservation, void *volatile *place = map(PAGE, PROT_NONE);
     mprotect((void *)place, PAGE, PROT_READ | PROT_WRITE); *place = malloc(600))
SITE(dropped, TIMES(10) use(malloc(24)))
SITE(in_cycle, void **a = malloc(40); void **b = malloc(40); *a = b; *b = a; use(a))
SITE(in_freed_block, void *volatile *holder = malloc(4000); holder[100] = malloc(700);
     free((void *)holder))
SITE(dropped_map, use(map(PAGE, PROT_READ | PROT_WRITE)))
SITE(lost, in_global(), in_block(), by_its_middle(), in_thread_local(), in_map(), in_reservation(),
     in_cycle(), in_freed_block(), dropped_map(), dropped())

static int gate[2];
SITE(on_sleeping_stack, void *volatile block = malloc(800); CHECK(write(gate[1], "", 1) == 1);
     pause(); use(block))
SITE(on_dead_stack, void *volatile block = malloc(900); use(block))

static _Atomic pid_t sleeper;

static void *sleep_for_ever(void *unused)
{
    sleeper = gettid();
    on_sleeping_stack();
    return NULL;
}

static void *leak_and_end(void *unused)
{
    on_dead_stack();
    return NULL;
}

/* While another thread runs, all memory counts as pointers. */
static void await_sleep(pid_t thread)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%d/stat", thread);
    for (char text[256] = ""; !strstr(text, ") S "); usleep(1000)) {
        int file = open(path, O_RDONLY);
        CHECK(read(file, text, sizeof text - 1) > 0 && close(file) == 0);
    }
}

SITE(lost_among_threads, pthread_t thread; char byte;
     CHECK(pipe(gate) == 0 && pthread_create(&thread, NULL, sleep_for_ever, NULL) == 0);
     CHECK(read(gate[0], &byte, 1) == 1); run_thread(leak_and_end); in_thread_local();
     await_sleep(sleeper))

static void *exit_from_thread(void *unused)
{
    await_sleep(getpid());
    dropped();
    wipe_stack();
    exit(0);
}

SITE(lost_in_other_thread, in_thread_local(); void *volatile block = malloc(50);
     run_thread(exit_from_thread); use(block))

SITE(tiny, TIMES(5000000) free(use(malloc(32))))
SITE(middling, TIMES(10000) free(use(malloc(50000))))
SITE(huge, TIMES(20) free(use(malloc(10000000))))
SITE(hoarded, TIMES(200000) held = malloc(1000))
SITE(volumes, tiny(), middling(), huge(), hoarded())

static void *_Atomic mailbox;
SITE(passed_on,
     TIMES(50000) free(__atomic_exchange_n((void **)&mailbox, malloc(48), __ATOMIC_SEQ_CST)))

static void *pass_blocks(void *unused)
{
    passed_on();
    return NULL;
}

SITE(handover, pthread_t threads[4]; TIMES(4) pthread_create(&threads[i], NULL, pass_blocks, NULL);
     TIMES(4) pthread_join(threads[i], NULL); free(mailbox))

SITE(briefly, held = malloc(10))

static void *allocate_briefly(void *unused)
{
    briefly();
    return NULL;
}

SITE(many_threads, TIMES(3000) run_thread(allocate_briefly))

static void *do_nothing(void *unused)
{
    return NULL;
}

/* Each has a stack too large for libc to keep, so it frees that of an earlier one as it ends. */
static void detached_threads(void)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    TIMES(3000)
    {
        pthread_t thread;
        pthread_attr_setstacksize(&attributes, (50 << 20) + i * 4096);
        CHECK(pthread_create(&thread, &attributes, do_nothing, NULL) == 0);
        usleep(50);
    }
    run_thread(allocate_briefly);
}

SITE(earlier, TIMES(10) kept[i] = malloc(100))
SITE(later, TIMES(20) held = malloc(100))
SITE(in_child, TIMES(10) free(kept[i]); TIMES(30) held = malloc(100))
SITE(crash, earlier(); raise(SIGKILL))
SITE(quit, earlier(); _exit(0))
SITE(closed, earlier(); closefrom(0); execv(arguments[0], arguments))
SITE(
    forked, earlier(); if (fork() == 0) {
        in_child();
        exit(0);
    } wait(NULL);
    later())
SITE(
    forked_behind_libc, earlier(); if (_Fork() == 0) {
        in_child();
        _exit(0);
    } wait(NULL);
    later())

/* Each argument is a library whose one function is named after it. */
static void plugins(void)
{
    for (char **path = arguments; *path; path++) {
        void *library = dlopen(*path, RTLD_NOW);
        CHECK(library);
        void *(*allocate)(void) = dlsym(library, basename(*path));
        CHECK(write(STDOUT_FILENO, &allocate, sizeof allocate) == sizeof allocate);
        held = allocate();
        dlclose(library);
    }
}

SITE(in_coroutine, held = malloc(100))
SITE(in_handler, held = malloc(200))

static void handle(int number)
{
    in_handler();
    use(NULL);
}

static __attribute__((noinline)) void recurse(int depth)
{
    if (depth)
        recurse(depth - 1);
    else
        briefly();
    use(NULL);
}

static void other_stacks(void)
{
    static ucontext_t home;
    static ucontext_t away;
    getcontext(&away);
    away.uc_stack = (stack_t){.ss_sp = map(PAGE, PROT_READ | PROT_WRITE), .ss_size = PAGE};
    away.uc_link = &home;
    makecontext(&away, in_coroutine, 0);
    swapcontext(&home, &away);
    sigaltstack(&away.uc_stack, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGUSR1);
    recurse(1500);
    use(NULL);
}

/* It says that it has begun, and goes on when its input ends. */
SITE(flood, char byte; earlier(); CHECK(write(STDOUT_FILENO, "ready\n", 6) == 6);
     CHECK(read(STDIN_FILENO, &byte, 1) >= 0); errno = EDOM; TIMES(200000) free(use(malloc(32)));
     CHECK(*(volatile int *)&errno == EDOM && write(STDOUT_FILENO, "done\n", 5) == 5))

SITE(repeated, TIMES(atol(arguments[0])) free(use(malloc(32))))

#define SCENE(name)                                                                                \
    {                                                                                              \
#name, name                                                                                \
    }

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {
        SCENE(entries),      SCENE(lost_in_other_thread),
        SCENE(peak),         SCENE(maps),
        SCENE(lost),         SCENE(lost_among_threads),
        SCENE(volumes),      SCENE(handover),
        SCENE(many_threads), SCENE(detached_threads),
        SCENE(later),        SCENE(crash),
        SCENE(quit),         SCENE(closed),
        SCENE(forked),       SCENE(forked_behind_libc),
        SCENE(plugins),      SCENE(other_stacks),
        SCENE(flood),        SCENE(repeated),
    };
    arguments = argv + 2;
    for (size_t i = 0; argc > 1 && i < sizeof scenes / sizeof *scenes; i++) {
        if (strcmp(argv[1], scenes[i].name) == 0) {
            scenes[i].play();
            wipe_stack();
            return 0;
        }
    }
    return 2;
}
