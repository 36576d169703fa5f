// Allocates in a task of std::async.
#include <cstdlib>
#include <future>

static void *volatile kept;

static void load_task()
{
    kept = std::malloc(5000);
    std::free(kept);
    kept = nullptr;
}

int main()
{
    std::async(std::launch::async, load_task).get();
}
