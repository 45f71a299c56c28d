// Never run: the workload is compiling it.
#include <iostream>
#include <regex>
#include <string>

int main(int argc, char **argv)
{
    const std::regex pattern(argv[1]);
    for (std::string line; std::getline(std::cin, line);) {
        if (std::regex_search(line, pattern))
            std::cout << std::regex_replace(line, pattern, argv[2]) << '\n';
    }
}
