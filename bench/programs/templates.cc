/* Input for clang++: ordinary template code to parse, instantiate and optimise. */
#include <algorithm>
#include <map>
#include <string>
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
