/* Allocates through wrappers that no name gives away, and through functions that only look so. */
#include <cstdlib>
#include <cstring>
#include <thread>
#include <vector>

#define KEPT __attribute__((noipa))

struct Node {
    char bytes[3000];
};
struct Big {
    char bytes[90000];
};
struct Small {
    char bytes[40000];
};

void *volatile sink;

KEPT void *obtain(size_t size)
{
    void *block = malloc(size);
    if (!block)
        abort();
    return block;
}

KEPT Node *new_node()
{
    return static_cast<Node *>(memset(malloc(sizeof(Node)), 1, sizeof(Node)));
}

template <class T> struct Pool {
    KEPT static void fill()
    {
        sink = new T;
    }
};

KEPT void load_index()
{
    sink = obtain(100000);
    sink = new_node();
}

KEPT void load_names()
{
    sink = obtain(20000);
    sink = new_node();
}

KEPT void make_vector()
{
    sink = (new std::vector<char>(50000))->data();
}

int main()
{
    load_index();
    load_names();
    Pool<Big>::fill();
    Pool<Small>::fill();
    std::thread(make_vector).join();
    return sink == nullptr;
}
