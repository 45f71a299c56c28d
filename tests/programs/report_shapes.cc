// Spends a third of its CPU time in each of: a recursion, an inlined function, and a member of a
// class with a very long name.
#include "burn.h"

#include <map>
#include <string>
#include <vector>

extern "C" NOINLINE void descend(int depth)
{
    if (depth > 0)
        descend(depth - 1);
    else
        burn(150);
    KEEP_FRAME();
}

extern "C" {
static inline __attribute__((always_inline)) void guest()
{
    burn(150); // the call in guest
}

NOINLINE void host()
{
    guest(); // the call in host
}
}

namespace shapes
{
template <typename Contents> struct Box {
    static NOINLINE void fill()
    {
        burn(150);
    }
};
} // namespace shapes

int main()
{
    descend(20);
    host();
    shapes::Box<std::map<std::string, std::vector<std::string>>>::fill();
    return 0;
}
