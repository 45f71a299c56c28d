// Each call of `mark` lies at the bottom of a known chain of inlined calls.
#define INLINE __attribute__((always_inline))

extern "C" __attribute__((noinline)) void mark(int value)
{
    asm volatile("" : : "r"(value) : "memory");
}

namespace city
{
struct Tower {
    struct Stair {
        INLINE static void step(int value)
        {
            mark(value); // step
            asm volatile("nop");
        }
    };
    void climb(int floors);
};

namespace
{
INLINE inline void hidden(int value)
{
    Tower::Stair::step(value); // hidden
}
} // namespace

__attribute__((noinline)) void Tower::climb(int floors)
{
    auto each = [](int floor) INLINE {
        hidden(floor); // lambda
    };
    for (int floor = 0; floor < floors; floor++)
        each(floor); // climb
}
} // namespace city

int main(int count, char **)
{
    city::Tower().climb(count > 1 ? 200000000 : count);
}
