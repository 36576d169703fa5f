// Each holder keeps a known number of 4,000-byte payloads. Prints a line and waits for its input to
// end. With an argument it writes its holders there instead.
#include <alloca.h>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <functional>
#include <hprof.h>
#include <list>
#include <map>
#include <memory>
#include <thread>
#include <unistd.h>
#include <unordered_map>
#include <vector>

#pragma weak hprof_dump_holders

struct Order {
    std::unique_ptr<char[]> payload{new char[4000]()};
};

struct Plugin {
    virtual ~Plugin() = default;
};

namespace audio
{
template <long N> struct Mixer : Plugin {
    Order last;
};
} // namespace audio

struct Tree {
    Tree *left, *right;
    Order order;
};

struct Shop {
    char *note; // has old pointers in it
    struct {
        std::vector<std::function<void()>> listeners;
    } bus;
    std::list<Order> queue;
    std::map<int, Order> by_number;
    std::unordered_map<int, std::vector<Order>> by_customer;
    std::deque<std::shared_ptr<Order>> history;
    std::vector<std::unique_ptr<Plugin>> plugins;
    Tree *tree;
};

std::unique_ptr<Shop> shop;
std::vector<std::shared_ptr<Order>> *recent;
thread_local std::vector<Order> scratch;
void *volatile untyped;
Order *volatile sink;

static Tree *grow(int depth)
{
    return depth ? new Tree{grow(depth - 1), grow(depth - 1), {}} : nullptr;
}

__attribute__((noinline)) std::list<Order> &registry()
{
    static std::list<Order> orders;
    return orders;
}

__attribute__((noinline)) void chain_untyped()
{
    for (int i = 0; i < 150; i++) {
        auto node = static_cast<void **>(calloc(1, 4000));
        node[0] = untyped;
        untyped = node;
    }
}

__attribute__((noinline)) void fill()
{
    shop = std::make_unique<Shop>();
    for (int i = 0; i < 900; i++)
        shop->bus.listeners.push_back([order = std::make_shared<Order>()] { sink = order.get(); });
    shop->queue.resize(800);
    for (int i = 0; i < 700; i++)
        shop->by_number[i];
    for (int i = 0; i < 600; i++)
        shop->by_customer[i % 50].emplace_back();
    for (int i = 0; i < 500; i++)
        shop->history.push_back(std::make_shared<Order>());
    recent = new std::vector<std::shared_ptr<Order>>(shop->history.begin() + 100,
                                                     shop->history.begin() + 350);
    for (int i = 0; i < 400; i++)
        shop->plugins.push_back(std::make_unique<audio::Mixer<2>>());
    shop->tree = grow(8);
    shop->note = new char[4000]();
    int kept = 0;
    for (const Order &order : shop->queue) {
        char *old = order.payload.get();
        memcpy(shop->note + kept++ % 400 * sizeof old, &old, sizeof old);
    }
    registry().resize(200);
    scratch.resize(120);
    chain_untyped();
    for (int i = 0; i < 100; i++)
        sink = new Order;
    sink = nullptr;
}

__attribute__((noinline)) void work(int ready)
{
    std::vector<Order> batch(300);
    // A copy that is no variable's, lower in the frame.
    *static_cast<Order *volatile *>(alloca(sizeof(void *))) = batch.data();
    __asm__ volatile("" : : "r"(&batch) : "memory");
    if (write(ready, "", 1) == 1) {
        while (pause() == -1) {
        }
    }
    __asm__ volatile("" : : "r"(&batch) : "memory");
}

int main(int argc, char **argv)
{
    int ends[2];
    char byte;
    fill();
    if (pipe(ends))
        return 2;
    std::thread(work, ends[1]).detach();
    if (read(ends[0], &byte, 1) != 1)
        return 2;
    if (argc > 1)
        return hprof_dump_holders(argv[1]) != 0;
    puts("ready");
    fflush(stdout);
    return getchar() != EOF;
}
