/* Uses known amounts of memory, CPU time and I/O, and then waits for its input to end. With an
 * argument, it first waits for a byte of input. */
#include "burn.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
    BLOCK = 40 * 1000 * 1000,
};

int main(int argc, char **argv)
{
    char byte;
    if (argc > 1 && read(STDIN_FILENO, &byte, 1) != 1)
        return 1;
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    char *block = malloc(BLOCK);
    memset(block, 1, BLOCK);
    burn(150);
    int zero = open("/dev/zero", O_RDWR);
    int failed =
        read(zero, block, BLOCK / 4) != BLOCK / 4 || write(zero, block, BLOCK / 2) != BLOCK / 2;
    failed |= read(STDIN_FILENO, &byte, 1) != 0;
    free(block);
    return failed;
}
