// Intrusive lists, several holders, and types that share a name. Writes its holders to the
// argument. It is built twice over, with and without SECOND_FILE.
#include <hprof.h>

#include <vector>

#pragma weak hprof_dump_holders

struct Service {
    virtual ~Service() = default;
};

Service *make_cache();

#ifdef SECOND_FILE

namespace
{
struct Impl : Service {
    std::vector<char> images = std::vector<char>(5000);
};
} // namespace

Service *make_cache()
{
    return new Impl;
}

#else

namespace
{
struct Impl : Service {
    std::vector<char> log_buffer = std::vector<char>(100);
};
} // namespace

enum { COUNT = 100 };

struct Link {
    Link *next, *previous;
};

struct Connection {
    char name[72];
    Link link;
};

struct Entry {
    Entry *older, *newer;
};

struct Inner {
    struct Body {
        char *entries;
        long count;
    } * body;
};

struct Outer {
    struct Body {
        char *banner;
        Inner inner;
    } * body;
};

Link connections = {&connections, &connections};
Entry **table, *newest;
char **one, **two, **three;
Service *logger, *cache;
Outer outer;

int main(int argc, char **argv)
{
    Connection *volatile current = nullptr;
    table = new Entry *[COUNT];
    one = new char *[COUNT], two = new char *[COUNT], three = new char *[COUNT];
    for (int i = 0; i < COUNT; i++) {
        current = new Connection{"", {connections.next, &connections}};
        connections.next = connections.next->previous = &current->link;
        table[i] = newest = new Entry{newest, nullptr};
        if (newest->older)
            newest->older->newer = newest;
        one[i] = two[i] = three[i] = new char[500]();
    }
    logger = new Impl;
    cache = make_cache();
    outer.body = new Outer::Body{new char, {new Inner::Body{new char[7000](), 0}}};
    return argc != 2 || hprof_dump_holders(argv[1]) || !current;
}

#endif
