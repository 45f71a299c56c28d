/* usage: split [MILLISECONDS]
 * Spends 60%, 30% and 10% of its CPU time in three functions that main calls. */
#include "burn.h"

#include <stdlib.h>

static NOINLINE void sixty(int total)
{
    burn(total * 6 / 10);
}

static NOINLINE void thirty(int total)
{
    burn(total * 3 / 10);
}

static NOINLINE void ten(int total)
{
    burn(total / 10);
}

int main(int argc, char **argv)
{
    int total = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 500;
    sixty(total);
    thirty(total);
    ten(total);
    return 0;
}
