/* A library whose one function is called NAME, and allocates SIZE bytes. */
#include <stdlib.h>

#ifndef SIZE
#define SIZE 1
#endif

void *NAME(void);

void *NAME(void)
{
    void *volatile block = malloc(SIZE);
    return block;
}
