/* usage: churn COUNT
 * Prints "ready", and for each line of its input runs COUNT short processes, one after another,
 * and prints "done". Each has a binary, a name and anonymous code that no other has had, and spends
 * 2 ms in `briefly`. */
#include "burn.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    /* A binary that went with its process might be gone before any profiler could open it. */
    COPIES_KEPT = 100,
};

static NOINLINE void briefly(void)
{
    burn(2);
}

static int run_copy(long number)
{
    char path[32];
    snprintf(path, sizeof path, "./copy-%ld", number);
    int self = open("/proc/self/exe", O_RDONLY);
    int copy = open(path, O_WRONLY | O_CREAT | O_EXCL, 0700);
    while (sendfile(copy, self, NULL, 1 << 20) > 0)
        continue;
    close(self);
    close(copy);
    pid_t child = fork();
    if (child == 0) {
        execl(path, path, (char *)NULL);
        _exit(1);
    }
    int status = 1;
    waitpid(child, &status, 0);
    snprintf(path, sizeof path, "./copy-%ld", number - COPIES_KEPT);
    unlink(path);
    return status;
}

int main(int argc, char **argv)
{
    if (argc == 1) {
        void *code = mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        briefly();
        return code == MAP_FAILED;
    }
    long count = strtol(argv[1], NULL, 10);
    long number = 0;
    setvbuf(stdout, NULL, _IOLBF, 0);
    puts("ready");
    for (char line[16]; fgets(line, sizeof line, stdin); puts("done")) {
        for (long i = 0; i < count; i++) {
            if (run_copy(number++) != 0)
                return 1;
        }
    }
    return 0;
}
