/* Input for clang++: ordinary template code to parse, instantiate and optimise. */
#include <algorithm>
#include <map>
#include <string>
#include <utility>
#include <vector>

std::vector<std::string> by_frequency(const std::vector<std::string> &words)
{
    std::map<std::string, int> counts;
    for (const std::string &word : words)
        counts[word]++;
    std::vector<std::string> ranking;
    ranking.reserve(counts.size());
    for (const auto &entry : counts)
        ranking.push_back(entry.first);
    std::sort(ranking.begin(), ranking.end(),
              [&](const auto &a, const auto &b) { return counts[a] > counts[b]; });
    return ranking;
}

#if defined(SCALE)
/* Larger scales get more to instantiate and optimise. */
template <int Kind> struct Reading {
    std::string place;
    long value;
};

template <int Kind> std::vector<Reading<Kind>> highest(const std::vector<Reading<Kind>> &readings)
{
    std::map<std::string, Reading<Kind>> by_place;
    for (const auto &reading : readings) {
        auto &best = by_place[reading.place];
        best = reading.value > best.value + Kind ? reading : best;
    }
    std::vector<Reading<Kind>> ranking;
    for (const auto &entry : by_place)
        ranking.push_back(entry.second);
    std::sort(ranking.begin(), ranking.end(),
              [](const auto &a, const auto &b) { return a.value > b.value; });
    return ranking;
}

template <int... Kinds> std::vector<void (*)()> instances(std::integer_sequence<int, Kinds...>)
{
    return {reinterpret_cast<void (*)()>(highest<Kinds>)...};
}

constexpr int KINDS = SCALE > 1 ? static_cast<int>(3 * (SCALE - 1)) : 0;
const auto all_instances = instances(std::make_integer_sequence<int, KINDS>());
#endif
