#include "report/symbolize/name.h"

#include "base/compiler.h"
#include "base/numbers.h"
#include "report/symbolize/shorten.h"
#include "report/util/memory.h"
#include "report/util/text.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

/* The demangler's stack grows with the symbol, and its output can double with every few bytes.
 * Past either limit a symbol stays mangled. */
#define SYMBOL_MAX_BYTES (8 * KIB)
#define DEMANGLED_MAX_BYTES (256 * KIB)

/* glibc's prefix for calls within itself. */
#define INTERNAL_ALIAS_PREFIX "__GI_"

/* What compilers append, after a dot, to copies and parts of a function. Numbers may follow. */
static const char *const clone_marks[] = {
    "cold",  "isra", "part",   "constprop",   "lto_priv", "localalias",
    "clone", "llvm", "__uniq", "specialized", "__part",
};

struct demangled {
    ARRAY(char) text;
    jmp_buf too_long;
};

static bool is_clone_mark(const char *word, size_t length)
{
    if (length > 0 && strspn(word, DIGITS) == length)
        return true;
    for (size_t i = 0; i < COUNT_OF(clone_marks); i++) {
        if (strlen(clone_marks[i]) == length && memcmp(word, clone_marks[i], length) == 0)
            return true;
    }
    return false;
}

static bool is_clone_suffix(const char *suffix)
{
    while (*suffix == '.') {
        size_t length = strcspn(++suffix, ".@");
        if (!is_clone_mark(suffix, length))
            return false;
        suffix += length;
    }
    return *suffix == '\0' || (*suffix == '@' && strcmp(suffix, "@plt") != 0);
}

/* Only a plain identifier loses its suffix: in Go and Java, dots are part of the name. */
static char *original_symbol(const char *symbol)
{
    if (text_starts_with(symbol, INTERNAL_ALIAS_PREFIX))
        symbol += strlen(INTERNAL_ALIAS_PREFIX);
    char *copy = checked_strdup(symbol);
    char *end = copy;
    while (is_word_letter(*end))
        end++;
    /* A static initializer is named after its source file, dot and all. */
    if (*end == '.' && text_starts_with(copy, "_GLOBAL__"))
        end += 1 + strcspn(end + 1, ".");
    if (end > copy && is_clone_suffix(end))
        *end = '\0';
    return copy;
}

static void append_demangled(const char *text, size_t length, void *context)
{
    struct demangled *result = context;
    if (result->text.count + length > DEMANGLED_MAX_BYTES)
        longjmp(result->too_long, 1);
    ARRAY_RESERVE(&result->text, length + 1);
    memcpy(result->text.items + result->text.count, text, length);
    result->text.count += length;
    result->text.items[result->text.count] = '\0';
}

typedef int demangler(const char *symbol, int options, demangle_callbackref append, void *context);

static bool demangle_into(struct demangled *result, demangler *run, const char *symbol, int options)
{
    if (setjmp(result->too_long))
        return false;
    return run(symbol, options, append_demangled, result);
}

/* Returns NULL for a symbol that is not in the demangler's language. */
static char *demangle(demangler *run, const char *symbol, int options)
{
    struct demangled result = {0};
    if (strlen(symbol) <= SYMBOL_MAX_BYTES && demangle_into(&result, run, symbol, options))
        return result.text.items;
    free(result.text.items);
    return NULL;
}

/* A function moves from tier to tier of a JIT compiler. V8 marks that as in JS:*work, with an o
 * first if it moved in mid-loop, and .NET as in Work()[OptimizedTier1]. */
static char *without_tier(const char *symbol)
{
    static const char prefix[] = "JS:", marks[] = "~^+*'";
    if (text_starts_with(symbol, prefix)) {
        const char *rest = symbol + strlen(prefix);
        rest += rest[0] == 'o' && strspn(rest + 1, marks);
        return checked_format("%s%s", prefix, rest + strspn(rest, marks));
    }
    const char *tier = strrchr(symbol, '[');
    bool is_dotnet = tier && tier > symbol && tier[-1] == ')' && text_ends_with(tier, "]") &&
                     (strstr(tier, "Tier") || strstr(tier, "Jitted") ||
                      !strcmp(tier, "[Optimized]") || !strcmp(tier, "[PreJIT]"));
    return is_dotnet ? checked_format("%.*s", (int)(tier - symbol), symbol) : NULL;
}

char *name_display(const char *symbol, enum name_style style)
{
    if (style == NAME_RAW)
        return checked_strdup(symbol);
    char *script = style == NAME_FULL ? NULL : without_tier(symbol);
    if (script)
        return script;
    char *original = original_symbol(symbol);

    /* Rust comes first, because its older symbols are valid C++ too. */
    char *name = demangle(rust_demangle_callback, original, DMGL_NO_OPTS);
    if (name) {
        if (style == NAME_SHORT)
            shorten_rust_name(name);
        free(original);
        return name;
    }

    /* libiberty's own limit refuses symbols of over 1 KiB, which templates often reach. */
    int options = DMGL_ANSI | DMGL_NO_RECURSE_LIMIT | DMGL_RET_DROP;
    name = demangle(cplus_demangle_v3_callback, original,
                    style == NAME_FULL ? options | DMGL_PARAMS : options);
    if (name)
        free(original);
    else if (looks_like_cxx_name(original))
        name = original;
    else
        return original;
    if (style != NAME_FULL)
        shorten_cxx_name(name, style == NAME_TEMPLATES);
    return name;
}

bool name_is_cxx_symbol(const char *symbol)
{
    char *original = original_symbol(symbol);
    char *in_rust = demangle(rust_demangle_callback, original, DMGL_NO_OPTS);
    bool is_cxx = !in_rust && text_starts_with(original, "_Z");
    free(in_rust);
    free(original);
    return is_cxx;
}
