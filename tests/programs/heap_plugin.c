/* A library whose one function is called NAME, and allocates SIZE bytes. */
#include <stdlib.h>

void *NAME(void);

void *NAME(void)
{
    void *volatile block = malloc(SIZE);
    return block;
}
