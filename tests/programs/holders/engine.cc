// More ways to hold 4,000-byte payloads than shop.cc has. Prints a line and waits for its input to
// end.
#include <any>
#include <array>
#include <atomic>
#include <cstdio>
#include <deque>
#include <forward_list>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <queue>
#include <set>
#include <string>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <variant>
#include <vector>

struct Blob {
    std::unique_ptr<char[]> payload{new char[4000]()};
};

struct Named {
    virtual ~Named() = default;
    std::string name;
};

struct Listener {
    virtual ~Listener() = default;
    long events = 0;
};

struct Widget : Named, Listener {
    Blob skin;
};

struct Resource {
    virtual ~Resource() = default;
    Blob shared_part;
};

struct Texture : virtual Resource {
    Blob pixels;
};

struct Wide {
    char text[200] = "";
    Blob blob;
};

struct WideListener : Wide, Listener {
};

struct Session : std::enable_shared_from_this<Session> {
    Blob buffer;
};

struct Link {
    Link *previous, *next;
    Blob blob;
};

struct Flusher {
    Blob pending;
    void operator()() const
    {
    }
};

class Engine
{
  public:
    Engine();
    void fill();

    std::map<std::string, std::string> texts;
    std::set<std::string> words;
    std::unordered_map<std::string, std::map<int, std::vector<Blob>>> nested;
    std::unordered_set<std::shared_ptr<Session>> sessions;
    std::vector<std::weak_ptr<Session>> watchers;
    std::vector<std::shared_ptr<Blob>> adopted;
    std::deque<Blob> backlog;
    std::queue<std::vector<Blob>> batches;
    std::forward_list<Blob> singles;
    std::vector<std::unique_ptr<Listener>> listeners, wide_listeners;
    std::vector<std::shared_ptr<Resource>> resources;
    std::vector<std::function<void()>> callbacks, functors;
    std::vector<std::optional<Blob>> maybe;
    std::vector<std::variant<int, std::string, Blob>> either;
    std::vector<std::tuple<int, Blob>> tuples;
    std::vector<std::any> anything;
    std::unique_ptr<Blob[]> array;
    std::atomic<Link *> atomic_top{nullptr};
    struct {
        Link *head, *tail;
    } chain{};
    struct {
        std::list<Blob> order;
        std::unordered_map<int, std::list<Blob>::iterator> index;
    } lru;
    std::vector<Blob *> shrunk;
    std::deque<Blob *> drained;
    std::vector<std::unique_ptr<Blob>> owners;

  private:
    struct Impl;
    std::unique_ptr<Impl> impl_;
};

struct Engine::Impl {
    std::array<Blob, 100> slots;
};

Engine::Engine() : impl_(new Impl)
{
}

static std::string text(int number)
{
    return std::to_string(number + 1000) + std::string(3995, 'x');
}

__attribute__((noinline)) void Engine::fill()
{
    for (int i = 0; i < 100; i++) {
        texts[std::to_string(i)] = std::string(3999, 'x');
        words.emplace(text(i).c_str());
        nested[std::to_string(i % 7)][i % 11].emplace_back();
        watchers.push_back(*sessions.insert(std::make_shared<Session>()).first);
        adopted.emplace_back(new Blob);
        backlog.emplace_back();
        batches.emplace(1);
        singles.emplace_front();
        listeners.push_back(std::make_unique<Widget>());
        wide_listeners.push_back(std::make_unique<WideListener>());
        resources.push_back(std::make_shared<Texture>());
        callbacks.push_back([captured = std::string(3999, 'x'), i] { std::puts(&captured[i]); });
        functors.push_back([flusher = std::make_shared<Flusher>()] { (*flusher)(); });
        maybe.emplace_back(Blob{});
        either.emplace_back(Blob{});
        tuples.emplace_back();
        anything.emplace_back(std::string(3999, 'x'));
        atomic_top = new Link{nullptr, atomic_top, {}};
        Link *link = new Link{chain.tail, nullptr, {}};
        (chain.tail ? chain.tail->next : chain.head) = link;
        chain.tail = link;
        lru.index[i] = lru.order.emplace(lru.order.end());
        shrunk.push_back(owners.emplace_back(new Blob).get());
    }
    shrunk.clear();
    for (const auto &owner : owners)
        drained.push_back(owner.get());
    while (!drained.empty())
        drained.pop_front();
    array.reset(new Blob[100]);
}

namespace app
{
Engine engine;
}

int main()
{
    app::engine.fill();
    std::puts("ready");
    std::fflush(stdout);
    return std::getchar() != EOF;
}
