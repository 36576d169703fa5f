/* Counts the words of a made-up text, with three faults for hprof to find:
 *
 *   copy_word       allocates for every word, though few are kept: the allocation hot spot
 *   find_entry      searches a list from its start each time: the CPU hot spot
 *   format_heading  returns a block that its caller never frees: 6400 bytes leak in 100 blocks
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Keeps each function a frame of its own, even in a profile read without debug information. */
#define NOINLINE __attribute__((noinline))

enum {
    CHAPTERS = 100,
    WORDS_PER_CHAPTER = 4000,
    VOCABULARY = 2000,
    WORD_BYTES = 256,
    HEADING_BYTES = 64,
};

struct entry {
    struct entry *next;
    unsigned hash, count;
    char *word;
};

static struct entry *entries;

static void *checked(void *block)
{
    if (!block) {
        perror("word_count");
        exit(EXIT_FAILURE);
    }
    return block;
}

static unsigned hash_word(const char *word)
{
    unsigned hash = 0;
    while (*word)
        hash = hash * 31 + (unsigned char)*word++;
    return hash;
}

NOINLINE static char *copy_word(unsigned number)
{
    char *word = checked(malloc(WORD_BYTES));
    snprintf(word, WORD_BYTES, "word%u", number);
    return word;
}

NOINLINE static struct entry *find_entry(const char *word, unsigned hash)
{
    struct entry *entry = entries;
    while (entry && (entry->hash != hash || strcmp(entry->word, word) != 0))
        entry = entry->next;
    return entry;
}

NOINLINE static void count_word(char *word)
{
    unsigned hash = hash_word(word);
    struct entry *entry = find_entry(word, hash);
    if (entry) {
        entry->count++;
        free(word);
        return;
    }
    entry = checked(malloc(sizeof *entry));
    *entry = (struct entry){.next = entries, .hash = hash, .count = 1, .word = word};
    entries = entry;
}

NOINLINE static char *format_heading(unsigned chapter)
{
    char *heading = checked(malloc(HEADING_BYTES));
    snprintf(heading, HEADING_BYTES, "Chapter %u", chapter);
    return heading;
}

NOINLINE static void read_chapter(unsigned chapter)
{
    count_word(checked(strdup(format_heading(chapter)))); // NOLINT(*.Malloc): the leak to find
    for (unsigned i = 0; i < WORDS_PER_CHAPTER; i++)
        count_word(copy_word((unsigned)random() % VOCABULARY));
}

int main(void)
{
    for (unsigned chapter = 1; chapter <= CHAPTERS; chapter++)
        read_chapter(chapter);
    unsigned distinct = 0, total = 0;
    for (const struct entry *entry = entries; entry; entry = entry->next) {
        distinct++;
        total += entry->count;
    }
    printf("%u words, %u distinct\n", total, distinct);
    return EXIT_SUCCESS;
}
