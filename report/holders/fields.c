#include "report/holders/fields.h"

#include "base/compiler.h"
#include "report/util/text.h"

#include <ctype.h>
#include <dwarf.h>
#include <string.h>

enum { POINTER_BYTES = 8, MAX_NESTING = 64 };

/* libstdc++ and libc++ declare their links as pointers to a base of the node, and keep values in
 * raw storage. A template that is not listed, or has changed, merely leaves its blocks untyped. */
static const struct container {
    const char *name_start;
    enum { HAS_NODES, HAS_ARRAYS, HAS_ARRAYS_WITH_SPARE } layout;
    unsigned value_argument;
    unsigned link_bytes;
} containers[] = {
    {"_List_base<", HAS_NODES, 0, 16},
    {"__list_imp<", HAS_NODES, 0, 16},
    {"_Fwd_list_base<", HAS_NODES, 0, 8},
    {"__forward_list_base<", HAS_NODES, 0, 8},
    {"_Rb_tree<", HAS_NODES, 1, 32},
    {"__tree<", HAS_NODES, 0, 32},
    {"_Hashtable<", HAS_NODES, 1, 8},
    {"__hash_table<", HAS_NODES, 0, 16},
    {"vector<", HAS_ARRAYS_WITH_SPARE, 0, 0},
    {"deque<", HAS_ARRAYS, 0, 0},
    {"_Deque_base<", HAS_ARRAYS_WITH_SPARE, 0, 0},
};

/* The standard types whose pointers own nothing. */
static const char *const borrowers[] = {
    "weak_ptr<",
    "basic_string_view<",
    "span<",
    "reference_wrapper<",
    "_List_iterator<",
    "_List_const_iterator<",
    "_Rb_tree_iterator<",
    "_Rb_tree_const_iterator<",
    "_Node_iterator<",
    "_Node_const_iterator<",
    "__normal_iterator<",
    "__wrap_iter<",
    "__list_iterator<",
    "__list_const_iterator<",
    "__tree_iterator<",
    "__tree_const_iterator<",
    "__hash_iterator<",
    "__hash_const_iterator<",
};
/* Each has a container as its member `c`. */
static const char *const adaptors[] = {"queue<", "stack<", "priority_queue<"};

struct search {
    const struct type_index *index;
    struct field field;
    uint64_t offset; /* of the pointer, in the block */
    const struct container *container;
    Dwarf_Die value_type; /* of that container */
    bool owns_array;      /* within a unique_ptr<T[]> */
    int depth;
};

static uint64_t size_of(const struct type_index *index, Dwarf_Die *type)
{
    Dwarf_Word bytes = 0;
    return type_index_resolve(index, type) && dwarf_aggregate_size(type, &bytes) == 0 ? bytes : 0;
}

struct shape shape_of_type(const struct type_index *index, Dwarf_Die type, enum shape_kind kind)
{
    uint64_t bytes = size_of(index, &type);
    return bytes ? (struct shape){.kind = kind, .type = type, .size_bytes = bytes}
                 : (struct shape){0};
}

uint64_t shape_recursion_key(struct shape shape)
{
    if (shape.kind == SHAPE_UNKNOWN || !die_is_structure(&shape.type))
        return 0;
    return *die_name(&shape.type) ? die_fingerprint(&shape.type) : (uintptr_t)shape.type.addr;
}

static bool is_pointer(Dwarf_Die *type)
{
    int tag = dwarf_tag(type);
    return tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type ||
           tag == DW_TAG_rvalue_reference_type;
}

static bool template_argument(Dwarf_Die *structure, unsigned number, Dwarf_Die *type)
{
    Dwarf_Die child;
    for (int status = dwarf_child(structure, &child); !status;
         status = dwarf_siblingof(&child, &child)) {
        if (dwarf_tag(&child) == DW_TAG_template_type_parameter && number-- == 0)
            return die_type(&child, type);
    }
    return false;
}

static bool is_one_of(Dwarf_Die *structure, const char *const *name_starts, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (text_starts_with(die_name(structure), name_starts[i]))
            return true;
    }
    return false;
}

static const struct container *container_of(Dwarf_Die *structure, Dwarf_Die *value_type)
{
    for (const struct container *at = containers; at < containers + COUNT_OF(containers); at++) {
        if (text_starts_with(die_name(structure), at->name_start))
            return template_argument(structure, at->value_argument, value_type) ? at : NULL;
    }
    return NULL;
}

/* Returns SHAPE_NODE or SHAPE_BUCKETS if the pointer is one of a container's links. */
static enum shape_kind kind_of_link(Dwarf_Die pointee)
{
    enum shape_kind kind = SHAPE_NODE;
    if (dwarf_peel_type(&pointee, &pointee) == 0 && is_pointer(&pointee)) {
        kind = SHAPE_BUCKETS;
        if (!die_type(&pointee, &pointee) || dwarf_peel_type(&pointee, &pointee) != 0)
            return SHAPE_UNKNOWN;
    }
    const char *name = die_name(&pointee);
    return name[0] == '_' && strstr(name, "_node") ? kind : SHAPE_UNKNOWN;
}

/* A deque's map points to arrays of its values. */
static bool is_chunk_pointer(const struct search *search, Dwarf_Die pointee)
{
    Dwarf_Die value = search->value_type;
    return dwarf_peel_type(&pointee, &pointee) == 0 && is_pointer(&pointee) &&
           die_type(&pointee, &pointee) && type_index_resolve(search->index, &pointee) &&
           type_index_resolve(search->index, &value) && pointee.addr == value.addr;
}

static enum shape_kind kind_in_container(const struct search *search, Dwarf_Die pointee)
{
    if (!search->container)
        return search->owns_array ? SHAPE_ARRAY : SHAPE_UNKNOWN;
    if (search->container->layout == HAS_NODES)
        return kind_of_link(pointee);
    return is_chunk_pointer(search, pointee) ? SHAPE_CHUNKS : SHAPE_ARRAY;
}

static struct shape target_of(struct search *search, Dwarf_Die *pointer)
{
    Dwarf_Die pointee;
    if (!die_type(pointer, &pointee))
        return (struct shape){0};
    enum shape_kind kind = kind_in_container(search, pointee);
    struct shape shape = shape_of_type(
        search->index, kind >= SHAPE_NODE ? search->value_type : pointee, kind ?: SHAPE_ARRAY);
    if (shape.kind && kind >= SHAPE_NODE && search->container)
        shape.start_bytes = search->container->link_bytes;
    else if (shape.kind && !kind && type_index_is_base(search->index, &shape.type))
        shape.kind = SHAPE_PREFIX;
    shape.has_spare =
        shape.kind && search->container && search->container->layout == HAS_ARRAYS_WITH_SPARE;
    return shape;
}

static void add_name(struct field *field, const char *name)
{
    bool is_reserved = name[0] == '_' && (name[1] == '_' || isupper((unsigned char)name[1]));
    size_t used = strlen(field->name);
    if (*name && !is_reserved && used + 1 + strlen(name) < sizeof field->name)
        snprintf(field->name + used, sizeof field->name - used, "%s%s", used ? "." : "", name);
}

static bool points_to(const struct type_index *index, Dwarf_Die *member, Dwarf_Die *pointee)
{
    Dwarf_Die type;
    return dwarf_tag(member) == DW_TAG_member && die_type(member, &type) &&
           type_index_resolve(index, &type) && is_pointer(&type) && die_type(&type, pointee) &&
           type_index_resolve(index, pointee);
}

/* The name of a member that points to this type, or NULL. With a name, only of that one. */
static const char *pointer_named(const struct type_index *index, Dwarf_Die *structure,
                                 const Dwarf_Die *pointee, const char *name)
{
    Dwarf_Die member, type;
    for (int status = dwarf_child(structure, &member); !status;
         status = dwarf_siblingof(&member, &member)) {
        if ((!name || !strcasecmp(die_name(&member), name)) && points_to(index, &member, &type) &&
            type.addr == pointee->addr)
            return die_name(&member);
    }
    return NULL;
}

/* A walk from both ends of a list would give half of it to each, so its tail takes the name of its
 * head. Only the names tell two ends of one list from two lists. */
static const char *step_name(const struct type_index *index, Dwarf_Die *structure,
                             Dwarf_Die *member)
{
    static const char *const ends[][2] = {{"tail", "head"}, {"last", "first"}, {"back", "front"}};
    const char *name = die_name(member);
    Dwarf_Die node;
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        const char *word = strcasestr(name, ends[i][0]);
        if (!word || !points_to(index, member, &node) || !pointer_named(index, &node, &node, NULL))
            continue;
        char wanted[FIELD_NAME_BYTES];
        snprintf(wanted, sizeof wanted, "%.*s%s%s", (int)(word - name), name, ends[i][1],
                 word + strlen(ends[i][0]));
        return pointer_named(index, structure, &node, wanted) ?: name;
    }
    return name;
}

/* These return whether the word at this offset in the type is declared as a pointer. */
static bool find_in(struct search *search, Dwarf_Die type, uint64_t offset);

static bool find_in_array(struct search *search, Dwarf_Die *array, uint64_t offset)
{
    Dwarf_Die element;
    uint64_t stride = die_type(array, &element) ? size_of(search->index, &element) : 0;
    if (!stride)
        return false;
    uint64_t start = search->offset - offset, bytes = size_of(search->index, array);
    if (!search->field.repeat.stride)
        search->field.repeat = (struct repeat){start, bytes ? start + bytes : UINT64_MAX, stride};
    return find_in(search, element, offset % stride);
}

/* Makes the offset count from the member's start. A flexible array has no end. */
static bool member_covers(const struct type_index *index, Dwarf_Die *member, Dwarf_Die *type,
                          uint64_t *offset)
{
    Dwarf_Attribute location;
    Dwarf_Word start = 0;
    int tag = dwarf_tag(member);
    if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) ||
        dwarf_hasattr(member, DW_AT_declaration) || dwarf_hasattr(member, DW_AT_bit_size) ||
        (dwarf_attr(member, DW_AT_data_member_location, &location) &&
         dwarf_formudata(&location, &start) != 0) ||
        start > *offset || !die_type(member, type))
        return false;
    *offset -= start;
    uint64_t bytes = size_of(index, type);
    return bytes ? *offset + POINTER_BYTES <= bytes : dwarf_tag(type) == DW_TAG_array_type;
}

/* Members overlap in a union, and around empty bases. If two of them are pointers of different
 * kinds, nothing says which one is in use. */
static bool find_in_members(struct search *search, Dwarf_Die *structure, uint64_t offset)
{
    struct field best = search->field;
    bool has_pointer = false, has_member = false;
    Dwarf_Die member, type;
    for (int status = dwarf_child(structure, &member); !status;
         status = dwarf_siblingof(&member, &member)) {
        uint64_t inner_offset = offset;
        if (!member_covers(search->index, &member, &type, &inner_offset))
            continue;
        if (text_starts_with(die_name(&member), "_vptr")) {
            search->field.yields = true;
            return false;
        }
        struct search inner = *search;
        if (strcmp(die_name(&member), "c") != 0 ||
            !is_one_of(structure, adaptors, COUNT_OF(adaptors)))
            add_name(&inner.field, step_name(search->index, structure, &member));
        bool is_found = find_in(&inner, type, inner_offset);
        if (is_found && has_pointer && inner.field.target.type.addr != best.target.type.addr)
            return true;
        if (is_found ? !has_pointer : !has_member)
            best = inner.field;
        has_pointer |= is_found;
        has_member = true;
    }
    /* What repeats in one member of a union need not in the others. */
    if (dwarf_tag(structure) == DW_TAG_union_type)
        best.repeat = search->field.repeat;
    search->field = best;
    return has_pointer;
}

/* Notes what a type of the standard library's says of the pointers in it. */
static void recognize(struct search *search, Dwarf_Die *structure)
{
    Dwarf_Die argument;
    const struct container *container = container_of(structure, &argument);
    if (container) {
        search->container = container;
        search->value_type = argument;
    } else if (is_one_of(structure, borrowers, COUNT_OF(borrowers))) {
        search->field.yields = true;
    } else if (text_starts_with(die_name(structure), "function<")) {
        search->field.target_label = "[captures]";
    } else if (text_starts_with(die_name(structure), "unique_ptr<")) {
        search->owns_array =
            template_argument(structure, 0, &argument) && dwarf_tag(&argument) == DW_TAG_array_type;
    }
}

static bool find_in(struct search *search, Dwarf_Die type, uint64_t offset)
{
    if (++search->depth > MAX_NESTING || !type_index_resolve(search->index, &type))
        return false;
    if (is_pointer(&type)) {
        search->field.target = target_of(search, &type);
        return true;
    }
    if (dwarf_tag(&type) == DW_TAG_array_type)
        return find_in_array(search, &type, offset);
    if (!die_is_structure(&type)) {
        search->field.yields |= size_of(search->index, &type) != POINTER_BYTES;
        return false;
    }
    recognize(search, &type);
    return find_in_members(search, &type, offset);
}

static bool find_virtual_base(const struct type_index *index, Dwarf_Die *structure, int depth,
                              Dwarf_Die *base)
{
    Dwarf_Die member, type;
    for (int status = depth > MAX_NESTING || dwarf_child(structure, &member); !status;
         status = dwarf_siblingof(&member, &member)) {
        if (dwarf_tag(&member) != DW_TAG_inheritance || !die_type(&member, &type) ||
            !type_index_resolve(index, &type))
            continue;
        *base = type;
        if (dwarf_hasattr(&member, DW_AT_virtuality) ||
            find_virtual_base(index, &type, depth + 1, base))
            return true;
    }
    return false;
}

/* DWARF finds a virtual base through the vtable, which is not at hand. But if there is only one, it
 * lies last in the whole object. */
static void find_in_object(struct search *search, struct shape shape, uint64_t offset)
{
    struct search in_base = *search;
    Dwarf_Die base;
    if (find_in(search, shape.type, offset) || offset >= shape.size_bytes ||
        !find_virtual_base(search->index, &shape.type, 0, &base))
        return;
    uint64_t start = shape.size_bytes - size_of(search->index, &base);
    if (offset >= start && find_in(&in_base, base, offset - start))
        *search = in_base;
}

/* An entry of a map is a pair. Its value needs no name of its own. */
static void rename_pair(char name[FIELD_NAME_BYTES])
{
    size_t length = strcspn(name, ".");
    const char *rest = name + length;
    if (length == strlen("second") && text_starts_with(name, "second")) {
        rest += *rest == '.';
        memmove(name, rest, strlen(rest) + 1);
    } else if (length == strlen("first") && text_starts_with(name, "first")) {
        memmove(name + strlen("key"), rest, strlen(rest) + 1);
        memcpy(name, "key", strlen("key")); // NOLINT(bugprone-not-null-terminated-result)
    }
}

struct field field_at(const struct type_index *index, struct shape shape, uint64_t offset)
{
    struct search search = {.index = index, .offset = offset};
    if (shape.kind > SHAPE_NODE || (shape.kind == SHAPE_NODE && offset < shape.start_bytes)) {
        search.field.target = shape;
        search.field.target.kind = shape.kind == SHAPE_CHUNKS ? SHAPE_ARRAY : SHAPE_NODE;
        if (shape.kind > SHAPE_NODE)
            search.field.repeat = (struct repeat){0, UINT64_MAX, POINTER_BYTES};
        return search.field;
    }
    if (shape.kind == SHAPE_UNKNOWN || offset < shape.start_bytes)
        return search.field;
    offset -= shape.start_bytes;
    bool is_inside = offset < shape.size_bytes;
    if (is_inside || die_is_structure(&shape.type))
        find_in_object(&search, shape, offset);
    bool is_flexible = search.field.repeat.end == UINT64_MAX;
    if (!is_inside && !is_flexible && shape.kind == SHAPE_ARRAY) {
        search = (struct search){.index = index, .offset = search.offset};
        search.field.repeat = (struct repeat){shape.start_bytes, UINT64_MAX, shape.size_bytes};
        find_in_object(&search, shape, offset % shape.size_bytes);
    }
    if (!is_inside && !search.field.repeat.stride) {
        search.field.repeat = (struct repeat){shape.start_bytes + shape.size_bytes, UINT64_MAX, 1};
        search.field.yields = shape.kind != SHAPE_PREFIX;
    }
    const char *type_name = die_name(&shape.type);
    if (shape.kind == SHAPE_NODE &&
        (text_starts_with(type_name, "pair<") || strstr(type_name, "value_type<")))
        rename_pair(search.field.name);
    return search.field;
}
