// Exceptions pass through maze::Walker<int>::step, which prints each result that it returns.
#include <cstdio>
#include <stdexcept>

namespace maze
{

__attribute__((noinline)) int check(int n)
{
    if (n % 3 == 0)
        throw std::runtime_error("wall");
    return n;
}

template <typename T> struct Walker {
    T total = 0;

    __attribute__((noinline)) T step(T n)
    {
        total += check(n);
        return total;
    }
};

__attribute__((noinline)) int recover(int n)
{
    try {
        return check(n) + 1;
    } catch (const std::exception &) {
        return -n;
    }
}

} // namespace maze

int main()
{
    maze::Walker<int> walker;
    for (volatile int n = 0; n < 12; n = n + 1) {
        std::printf("recover %d\n", maze::recover(n));
        try {
            std::printf("step %d\n", walker.step(n));
        } catch (const std::exception &) {
            std::printf("caught %d\n", n);
        }
    }
}
