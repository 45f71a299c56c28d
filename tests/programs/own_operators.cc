// A plugin with an operator new of its own, which says when it is called.
#include <cstdlib>
#include <unistd.h>

void *operator new(std::size_t size)
{
    return write(STDERR_FILENO, "own new\n", 8) == 8 ? std::malloc(size) : nullptr;
}

extern "C" void *own_operators()
{
    return new char('x');
}
