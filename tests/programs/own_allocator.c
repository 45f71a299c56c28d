/* A program with an allocator of its own built in. */
#include <string.h>

void *malloc(size_t size);
void free(void *block);

void *malloc(size_t size)
{
    static _Alignas(16) char pool[1 << 20];
    static size_t used;
    used += (size + 15) / 16 * 16;
    return used <= sizeof pool ? pool + sizeof pool - used : NULL;
}

void free(void *block)
{
}

int main(int argc, char **argv)
{
    return strdup(argv[0]) == NULL;
}
