// Methods to probe for the values of C++. The tests know what main passes them.
#define PROBED __attribute__((noinline, used))

namespace shop
{
int opened = 3;

enum class Size : unsigned char {
    Small,
    Huge = 250
};

struct Counted {
    long uses = 11;
};

struct Named {
    int code = 12;
};

// Its destructor makes callers pass its address, small as it is.
struct Ticket {
    int number;
    ~Ticket()
    {
        __asm__ volatile("" : : "r"(this) : "memory");
    }
};

struct Basket : Counted, Named {
    static int made;
    Size size = Size::Huge;
    const Named &owner;

    explicit Basket(const Named &named) : owner(named)
    {
    }

    PROBED Ticket add(const int &amount, Ticket ticket, Named &&spare, int last)
    {
        __asm__ volatile("nop" : : "r"(this), "r"(&amount), "r"(&spare), "r"(last) : "memory");
        ticket.number += made;
        return {ticket.number};
    }
};

int Basket::made = 4;
} // namespace shop

int opened = 5;

int main()
{
    shop::Named owner{13};
    shop::Basket basket(owner);
    shop::Basket::made++;
    return basket.add(14, {15}, {16}, 17).number == 0;
}
