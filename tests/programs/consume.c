/* Uses known amounts of memory, CPU time and I/O, and then pauses for longer than a reading of the
 * counters. With an argument, it first waits for its input to end. */
#include "burn.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
    BLOCK = 40 * 1000 * 1000,
    PAUSE_US = 400 * 1000,
};

int main(int argc, char **argv)
{
    while (argc > 1 && getchar() != EOF)
        continue;
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    char *block = malloc(BLOCK);
    memset(block, 1, BLOCK);
    burn(150);
    int zero = open("/dev/zero", O_RDWR);
    int failed =
        read(zero, block, BLOCK / 4) != BLOCK / 4 || write(zero, block, BLOCK / 2) != BLOCK / 2;
    usleep(PAUSE_US);
    free(block);
    return failed;
}
