// Each function is called a number of times that is its own.

#include <string>

#define KEEP __attribute__((noinline))

static volatile int sink;

namespace shapes
{

template <typename T> struct Box {
    T value;
    KEEP void fill(T with)
    {
        sink = static_cast<int>(value = with);
    }
};

struct Shape {
    KEEP Shape()
    {
        sink = 1;
    }
    KEEP virtual ~Shape()
    {
        sink = 2;
    }
    KEEP void operator()(int by)
    {
        sink = by + 3;
    }
    KEEP bool operator<(const Shape &) const
    {
        return sink < 4;
    }
    KEEP int operator*() const
    {
        return sink + 5;
    }
    __attribute__((always_inline)) void touch()
    {
        sink = 6;
    }
};

KEEP void draw(int)
{
    sink = 7;
}
KEEP void draw(const char *)
{
    sink = 8;
}
KEEP void draw(const std::string &, unsigned long)
{
    sink = 9;
}
KEEP std::string title()
{
    return std::string(static_cast<size_t>(sink & 1), 'x');
}
template <typename T> KEEP void convert(T from)
{
    sink = static_cast<int>(from) + 10;
}

} // namespace shapes

namespace
{
KEEP void hidden(int)
{
    sink = 11;
}
KEEP void hidden(const char *)
{
    sink = 12;
}
} // namespace

template <typename Action> static void times(int count, Action action)
{
    for (volatile int i = 0; i < count; i = i + 1)
        action();
}

int main()
{
    shapes::Box<int> whole{};
    shapes::Box<double> real{};
    shapes::Shape *volatile shape = new shapes::Shape;
    times(2, [&] { whole.fill(sink); });
    times(3, [&] { real.fill(sink); });
    times(4, [&] { (*shape)(sink); });
    times(6, [&] { sink = shape->operator<(*shape); });
    times(7, [&] { sink = **shape; });
    times(8, [&] { shape->touch(); });
    times(9, [] { shapes::draw(sink); });
    times(10, [] { shapes::draw("text"); });
    times(11, [] { shapes::draw(shapes::title(), 1); });
    times(12, [] { shapes::convert<char>(1); });
    times(13, [] { shapes::convert<long>(1); });
    times(14, [] { hidden(sink); });
    times(15, [] {
        hidden("text"); /* in_lambda */
    });
    delete shape;
}
