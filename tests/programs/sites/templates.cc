// Loses one block from each of several containers, whose code stands between new and this file.
#include <cstddef>
#include <cstring>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

namespace
{

// Runs no destructor.
template <typename T> T &abandoned(void *room)
{
    return *new (room) T;
}

void lose()
{
    alignas(std::max_align_t) char room[128];
    abandoned<std::shared_ptr<int>>(room) = std::make_shared<int>();
    abandoned<std::map<int, int>>(room)[1] = 1;
    abandoned<std::unordered_map<int, int>>(room)[1] = 1;
    abandoned<std::vector<std::string>>(room).emplace_back(100, 'x');
}

void scrub_stack()
{
    char bytes[16384];
    explicit_bzero(bytes, sizeof bytes);
}

} // namespace

int main()
{
    lose();
    scrub_stack();
}
