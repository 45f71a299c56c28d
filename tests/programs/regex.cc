// Compiling this gives g++ deep stacks in its parser and its optimiser.
#include <regex>

int main(int count, char **arguments)
{
    return count > 2 && std::regex_search(arguments[2], std::regex(arguments[1]));
}
