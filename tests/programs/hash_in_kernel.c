/* usage: hash_in_kernel ALGORITHM MILLISECONDS
 * Spends that much CPU time in the kernel's code for a hash, such as the module wp512. */
#include "burn.h"

#include <err.h>
#include <linux/if_alg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

static NOINLINE void feed(int hash, int milliseconds)
{
    static char block[1 << 16];
    int64_t end = thread_nanoseconds() + (int64_t)milliseconds * 1000000;
    while (thread_nanoseconds() < end) {
        if (write(hash, block, sizeof block) < 0)
            err(1, "write");
    }
}

int main(int argc, char **argv)
{
    struct sockaddr_alg address = {.salg_family = AF_ALG, .salg_type = "hash"};
    snprintf((char *)address.salg_name, sizeof address.salg_name, "%s", argv[1]);
    int algorithm = socket(AF_ALG, SOCK_SEQPACKET, 0);
    if (algorithm < 0 || bind(algorithm, (struct sockaddr *)&address, sizeof address) != 0)
        err(1, "%s", argv[1]);
    feed(accept(algorithm, NULL, NULL), (int)strtol(argv[2], NULL, 10));
    return 0;
}
