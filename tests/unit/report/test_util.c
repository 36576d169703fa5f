#include "report/util/key_table.h"
#include "report/util/text.h"

#include <criterion/criterion.h>

Test(key_table, numbers_keys_in_order_of_arrival_and_finds_them_after_growing)
{
    enum { KEYS = 10000 };
    struct key_table table = {0};
    for (uint32_t i = 0; i < KEYS; i++)
        cr_assert_eq(key_table_add(&table, &i, sizeof(i)), i);
    for (uint32_t i = 0; i < KEYS; i++)
        cr_assert_eq(key_table_find(&table, &i, sizeof(i)), i);
    cr_assert_eq(key_table_find(&table, "", 0), NO_INDEX);
    key_table_free(&table);
}

Test(text, escapes_controls_and_invalid_bytes_but_keeps_accents)
{
    char *printable = text_printable("caf\xc3\xa9\x1b[2J\n\xc2\x9b\xff");
    cr_assert_str_eq(printable, "caf\xc3\xa9\\x1b[2J\\x0a\\xc2\\x9b\\xff");
    free(printable);
}
