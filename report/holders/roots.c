#include "report/holders/roots.h"

#include "report/holders/labels.h"
#include "report/symbolize/name.h"
#include "report/util/text.h"

#include <stdlib.h>

enum { WORD_BYTES = 8 };

/* Frees the name. */
static path_id root_path(struct routes *routes, char *name)
{
    path_id path = paths_child(routes->paths, PATH_TOP, name);
    free(name);
    return path;
}

static struct root_part part_of_frame(struct routes *routes, const struct graph_root *root,
                                      uint64_t offset)
{
    path_id path = root_path(routes, label_of_frame(routes->modules, root->frame.pc));
    bool is_register = root->kind == HOLDERS_ROOT_FRAME_REGISTERS;
    struct frame_word word = {is_register,
                              is_register ? offset / WORD_BYTES : root->start + offset};
    struct local local;
    if (!locals_find(routes->modules, root->frame, word, &local))
        return (struct root_part){offset, offset + 1, offset, routes_start(routes, path, NULL)};
    path = paths_child(routes->paths, path, local.name);
    return (struct root_part){offset, offset + (is_register ? 1 : local.bytes_from_word),
                              offset - local.offset, routes_start(routes, path, &local.type)};
}

static char *region_name(const struct modules *modules, const struct graph_root *root,
                         uint64_t address)
{
    static const char *const names[HOLDERS_ROOT_KINDS] = {
        [HOLDERS_ROOT_DATA] = "[mapped memory]",
        [HOLDERS_ROOT_STACK] = "[stack]",
        [HOLDERS_ROOT_THREAD_DATA] = "[thread-local data]",
        [HOLDERS_ROOT_REGISTERS] = "[registers]",
        [HOLDERS_ROOT_OUTSIDE] = "[shared memory or the kernel]",
        [HOLDERS_ROOT_NONE] = "[unreachable]",
    };
    if (root->kind == HOLDERS_ROOT_NAMED)
        return checked_strdup(root->name);
    const struct process_module *module =
        root->kind == HOLDERS_ROOT_DATA ? modules_find(modules, address) : NULL;
    return module ? checked_format("[data of %s]", path_base_name(module->identity.path))
                  : checked_strdup(names[root->kind]);
}

static struct root_part find_part(struct routes *routes, const struct graph_root *root,
                                  uint64_t offset)
{
    if (root->kind == HOLDERS_ROOT_FRAME || root->kind == HOLDERS_ROOT_FRAME_REGISTERS)
        return part_of_frame(routes, root, offset);
    uint64_t address = root->start + offset;
    bool has_variables = root->kind == HOLDERS_ROOT_DATA ||
                         root->kind == HOLDERS_ROOT_THREAD_DATA || root->kind == HOLDERS_ROOT_STACK;
    struct variable variable;
    if (has_variables && modules_variable_at(routes->modules, address, &variable)) {
        path_id path = root_path(routes, name_display(variable.symbol, NAME_SHORT));
        return (struct root_part){
            offset, variable.end - root->start, variable.start - root->start,
            routes_start(routes, path, variable.has_type ? &variable.type : NULL)};
    }
    path_id path = root_path(routes, region_name(routes->modules, root, address));
    return (struct root_part){offset, has_variables ? offset + 1 : UINT64_MAX, offset,
                              routes_start(routes, path, NULL)};
}

step_id roots_step(struct routes *routes, struct graph_root *root, uint64_t offset)
{
    if (offset < root->latest.start || offset >= root->latest.end)
        root->latest = find_part(routes, root, offset);
    return routes_step(routes, root->latest.route, offset - root->latest.origin);
}
