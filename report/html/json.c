#include "report/html/json.h"

#include "report/util/text.h"

#include <stdlib.h>
#include <string.h>

/* With < escaped, no text can end the script element or open a comment in it. */
void json_string(FILE *out, const char *text)
{
    char *printable = text_printable(text);
    putc('"', out);
    for (const char *letter = printable; *letter; letter++) {
        if (strchr("\"\\<", *letter))
            fprintf(out, "\\u%04x", *letter);
        else
            putc(*letter, out);
    }
    putc('"', out);
    free(printable);
}

void json_text_member(FILE *out, const char *key, const char *text)
{
    fprintf(out, ",\"%s\":", key);
    json_string(out, text);
}
