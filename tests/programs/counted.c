/* usage: counted calls N | counted threads N PAGES | counted name NAME
 * Does a known number of things.
 *   calls    makes N getppid calls.
 *   threads  prints a line and starts N threads, one every millisecond, then prints another. After
 *            a line of input each thread faults on PAGES pages, and the program exits.
 *   name     takes that name, prints a line and waits for the end of its input. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static pthread_barrier_t barrier;

static void *fault(void *pages)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE), size = *(size_t *)pages * page;
    volatile char *memory =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)memory, size, MADV_NOHUGEPAGE);
    pthread_barrier_wait(&barrier);
    for (size_t offset = 0; offset < size; offset += page)
        memory[offset] = 1;
    pthread_barrier_wait(&barrier);
    return NULL;
}

static void run_threads(unsigned count, size_t pages)
{
    pthread_barrier_init(&barrier, NULL, count + 1);
    dprintf(STDOUT_FILENO, "starting\n");
    for (pthread_t thread; count > 0; count--) {
        pthread_create(&thread, NULL, fault, &pages);
        usleep(1000);
    }
    dprintf(STDOUT_FILENO, "started\n");
    getchar();
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
}

int main(int argc, char **argv)
{
    if (strcmp(argv[1], "threads") == 0) {
        run_threads((unsigned)strtoul(argv[2], NULL, 10), strtoul(argv[3], NULL, 10));
    } else if (strcmp(argv[1], "name") == 0) {
        prctl(PR_SET_NAME, argv[2]);
        dprintf(STDOUT_FILENO, "named\n");
        getchar();
    } else {
        for (long calls = strtol(argv[2], NULL, 10); calls > 0; calls--)
            syscall(SYS_getppid);
    }
    return 0;
}
