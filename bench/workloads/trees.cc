/* Builds, walks and deletes binary trees of several depths beside one that lives throughout. */
#include "workload.h"

#include <memory>

namespace
{

constexpr int min_depth = 4, max_depth = 18, depth_step = 2;
constexpr size_t nodes_per_depth = 4500000;

struct Node {
    std::unique_ptr<Node> left, right;
    uint64_t value = 0;
};

std::unique_ptr<Node> grow(int depth)
{
    auto node = std::make_unique<Node>();
    escape(node.get());
    node->value = depth;
    if (depth > 0) {
        node->left = grow(depth - 1);
        node->right = grow(depth - 1);
    }
    return node;
}

uint64_t sum(const Node &node)
{
    return node.value + (node.left ? sum(*node.left) + sum(*node.right) : 0);
}

} // namespace

int main()
{
    uint64_t checksum = 0;
    auto long_lived = grow(max_depth);
    for (int depth = min_depth; depth <= max_depth; depth += depth_step)
        for (size_t left = scaled(nodes_per_depth) >> (depth + 1); left > 0; left--)
            checksum += sum(*grow(depth));
    return finish(checksum + sum(*long_lived));
}
