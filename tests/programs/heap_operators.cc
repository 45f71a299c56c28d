// Every form of new and delete, 100 times each. It may be built as a program or as a plugin.
#include <cstdint>
#include <cstdlib>
#include <initializer_list>
#include <new>

#define SITE(name, allocate, release)                                                              \
    extern "C" __attribute__((noinline)) void name()                                               \
    {                                                                                              \
        for (int i = 0; i < 100; i++) {                                                            \
            void *volatile block = allocate;                                                       \
            release;                                                                               \
        }                                                                                          \
    }

constexpr std::align_val_t wide{64};

SITE(plain, operator new(10), operator delete(block))
SITE(sized, operator new(20), operator delete(block, 20))
SITE(array, operator new[](30), operator delete[](block))
SITE(quiet, operator new(40, std::nothrow), operator delete(block, std::nothrow))
SITE(quiet_array, operator new[](50, std::nothrow), operator delete[](block, 50))
SITE(aligned, operator new(64, wide), operator delete(block, wide))
SITE(aligned_array, operator new[](128, wide), operator delete[](block, 128, wide))
SITE(quiet_aligned, operator new(192, wide, std::nothrow), operator delete(block, 192, wide))

static bool throws()
{
    volatile std::size_t impossible = SIZE_MAX / 2;
    try {
        void *volatile block = operator new(impossible);
        return !block;
    } catch (const std::bad_alloc &) {
        return !operator new(impossible, std::nothrow);
    }
}

extern "C" void *operators()
{
    if (!throws())
        std::abort();
    for (auto site :
         {plain, sized, array, quiet, quiet_array, aligned, aligned_array, quiet_aligned})
        site();
    return nullptr;
}

int main()
{
    return operators() != nullptr;
}
