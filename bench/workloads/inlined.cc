// usage: inlined MILLISECONDS
// Spends that much CPU time indexing and searching made-up text with the standard library, whose
// templates inline many levels deep.
#include <algorithm>
#include <cstdlib>
#include <ctime>
#include <functional>
#include <map>
#include <numeric>
#include <queue>
#include <random>
#include <regex>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

using Words = std::vector<std::string>;
using Counts = std::vector<std::pair<std::string, size_t>>;

static Words make_words(std::mt19937 &random)
{
    std::geometric_distribution<int> letter(0.3);
    std::uniform_int_distribution<size_t> length(2, 7);
    Words words(4000);
    for (std::string &word : words) {
        std::generate_n(std::back_inserter(word), length(random),
                        [&] { return static_cast<char>('a' + letter(random) % 26); });
    }
    return words;
}

static Counts rank(const Words &words)
{
    std::unordered_map<std::string, size_t> counts;
    for (const std::string &word : words)
        counts[word]++;
    Counts ranked(counts.begin(), counts.end());
    std::sort(ranked.begin(), ranked.end(), [](const auto &a, const auto &b) {
        return std::tie(b.second, a.first) < std::tie(a.second, b.first);
    });
    return ranked;
}

static size_t link_neighbours(const Words &words)
{
    std::map<std::string, std::set<std::string>> followers;
    for (size_t i = 1; i < words.size(); i++)
        followers[words[i - 1]].insert(words[i]);
    return std::accumulate(followers.begin(), followers.end(), size_t{0},
                           [](size_t sum, const auto &entry) { return sum + entry.second.size(); });
}

static size_t coded_size(const Counts &ranked)
{
    std::priority_queue<size_t, std::vector<size_t>, std::greater<>> weights;
    for (const auto &entry : ranked)
        weights.push(entry.second);
    size_t bits = 0;
    while (weights.size() > 1) {
        size_t merged = weights.top();
        weights.pop();
        merged += weights.top();
        weights.pop();
        weights.push(merged);
        bits += merged;
    }
    return bits;
}

static size_t search(const Words &words)
{
    const std::regex pattern("(a|b)+c?[d-f]*(ab|ba)");
    return std::count_if(words.begin(), words.end(),
                         [&](const std::string &word) { return std::regex_search(word, pattern); });
}

int main(int argc, char **argv)
{
    const clock_t end = strtol(argv[1], nullptr, 10) * (CLOCKS_PER_SEC / 1000);
    std::mt19937 random(1);
    size_t total = 0;
    while (clock() < end) {
        const Words words = make_words(random);
        total += coded_size(rank(words)) + link_neighbours(words) + search(words);
    }
    return total == 0;
}
