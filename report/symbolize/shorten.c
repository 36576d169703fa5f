#include "report/symbolize/shorten.h"

#include "base/compiler.h"
#include "report/util/text.h"

#include <ctype.h>
#include <string.h>

#define OPERATOR "operator"
#define ANONYMOUS_NAMESPACE "(anonymous namespace)"

/* The operators that look like brackets, longest first. */
static const char *const bracket_operators[] = {
    "<=>", "<<=", ">>=", "->*", "()", "[]", "<<", ">>", "<=", ">=", "->", "<", ">",
};

/* What may follow a parameter list. */
static const char *const qualifiers[] = {" const", " volatile", " restrict", " &&", " &"};

/* Copies parts of a name towards its start. */
struct editor {
    char *start, *out;
    const char *in;
};

bool is_word_letter(char letter)
{
    return isalnum((unsigned char)letter) || letter == '_' || letter == '$' || !isascii(letter);
}

static void copy_until(struct editor *editor, const char *end)
{
    while (editor->in < end)
        *editor->out++ = *editor->in++;
}

static char last_copied(const struct editor *editor)
{
    return editor->out > editor->start ? editor->out[-1] : '\0';
}

/* The length of the first of the prefixes that the text starts with, or 0. */
static size_t prefix_length(const char *text, const char *const *prefixes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (text_starts_with(text, prefixes[i]))
            return strlen(prefixes[i]);
    }
    return 0;
}

static bool is_operator_at(const char *text, char previous)
{
    return *text == *OPERATOR && !is_word_letter(previous) && text_starts_with(text, OPERATOR) &&
           !is_word_letter(text[strlen(OPERATOR)]);
}

static const char *past_operator(const char *text)
{
    text += strlen(OPERATOR);
    return text + prefix_length(text, bracket_operators, COUNT_OF(bracket_operators));
}

/* Skips from an opening bracket past its partner. Between parentheses, < and > may be comparisons,
 * so they count only outside. */
static const char *past_brackets(const char *text)
{
    int angles = 0, others = 0;
    char previous = '\0';
    do {
        if (is_operator_at(text, previous)) {
            text = past_operator(text);
            previous = '\0';
            continue;
        }
        char letter = *text++;
        if (letter == '(' || letter == '[' || letter == '{')
            others++;
        else if (letter == ')' || letter == ']' || letter == '}')
            others--;
        else if (others == 0 && letter == '<' && !(previous == ')' && angles > 0))
            angles++;
        else if (others == 0 && letter == '>' && previous != '-')
            angles--;
        previous = letter;
    } while (*text && (angles > 0 || others > 0));
    return text;
}

static const char *past_parameters(const char *text)
{
    text = past_brackets(text);
    for (size_t length; (length = prefix_length(text, qualifiers, COUNT_OF(qualifiers)));)
        text += length;
    return text;
}

bool looks_like_cxx_name(const char *name)
{
    const char *end = name;
    while (is_word_letter(*end) || *end == ' ' || *end == '*' || *end == '&')
        end++;
    if (text_starts_with(name, ANONYMOUS_NAMESPACE) || text_starts_with(name, "{lambda"))
        return true;
    if (end == name)
        return false;
    return text_starts_with(end, "::") || text_starts_with(end, ANONYMOUS_NAMESPACE) ||
           is_operator_at(name, '\0') ||
           (is_word_letter(end[-1]) &&
            ((*end == '(' && !*past_parameters(end)) ||
             (*end == '<' && strchr(">)", name[strlen(name) - 1])) ||
             (*end == '<' && text_starts_with(past_brackets(end), "::"))));
}

void shorten_cxx_name(char *name, bool keep_templates)
{
    struct editor editor = {name, name, name};
    /* A space ends the return type, but for "virtual thunk to f" and "operator new". */
    bool spaces_belong = strstr(name, " to ") || strstr(name, " for ");
    int braces = 0;
    while (*editor.in) {
        const char *in = editor.in;
        if (is_operator_at(in, last_copied(&editor))) {
            copy_until(&editor, past_operator(in));
            spaces_belong = true;
        } else if (text_starts_with(in, ANONYMOUS_NAMESPACE)) {
            copy_until(&editor, in + strlen(ANONYMOUS_NAMESPACE));
        } else if (*in == '(') {
            editor.in = past_parameters(in);
        } else if (text_starts_with(in, "[abi:")) {
            editor.in = past_brackets(in);
        } else if (text_starts_with(in, " [clone ")) {
            editor.in = past_brackets(in + 1);
        } else if (*in == '<' || text_starts_with(in, " <")) {
            const char *end = past_brackets(strchr(in, '<'));
            if (keep_templates)
                copy_until(&editor, end);
            editor.in = end;
        } else if (*in == ' ' && !spaces_belong && braces == 0) {
            editor.out = editor.start;
            editor.in++;
        } else {
            braces += (*in == '{') - (*in == '}');
            copy_until(&editor, in + 1);
        }
    }
    *editor.out = '\0';
}

void shorten_rust_name(char *name)
{
    struct editor editor = {name, name, name};
    while (*editor.in) {
        const char *in = editor.in;
        if (*in == '<' && is_word_letter(last_copied(&editor)))
            editor.in = past_brackets(in);
        else if (text_starts_with(in, "::<") && !text_starts_with(in, "::<impl "))
            editor.in = past_brackets(in + strlen("::"));
        else
            copy_until(&editor, in + 1);
    }
    *editor.out = '\0';
}
