#include "heapdump/leaks/patterns.h"

#include <criterion/criterion.h>
#include <string.h>

Test(leak_patterns, match_anywhere_unless_anchored)
{
    static const struct {
        const char *pattern, *text;
        bool matches;
    } cases[] = {
        {"bar", "foobarbaz", true}, {"^bar", "foobar", false},    {"^foo", "foobar", true},
        {"foo$", "foobar", false},  {"bar$", "barbar", true},     {"^bar$", "barbar", false},
        {"^bar$", "bar", true},     {"f*b*z", "foobarbaz", true}, {"b*f", "foobar", false},
        {"^ab*ba$", "aba", false},  {"^*r$", "bar", true},        {"*", "anything", true},
        {"longer$", "er", false},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        cr_expect_eq(leak_pattern_matches(cases[i].pattern, cases[i].text), cases[i].matches,
                     "%s on %s", cases[i].pattern, cases[i].text);
}

Test(leak_patterns, a_bad_line_is_numbered_and_the_others_count)
{
    static const char text[] = "# note\n\nleak:one\nleak:\nrace:two\nleak:a::b";
    struct own_array list = {0};
    cr_assert_eq(leak_patterns_parse(text, strlen(text), &list), 4);
    cr_expect(leak_patterns_match(&list, "one") && leak_patterns_match(&list, "a::b"));
    cr_expect_not(leak_patterns_match(&list, "two"));
    own_array_free(&list);
}
