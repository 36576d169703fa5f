#include "heapdump/leaks/claims.h"

#include "base/numbers.h"
#include "base/os/file_reading.h"
#include "base/os/files.h"
#include "base/settings.h"
#include "base/sort.h"
#include "base/tool_protocol.h"
#include "heapdump/leaks/inherited.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { IDENTITIES_PER_READ = 512 };

static int compare(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static size_t count_of(const struct own_array *identities)
{
    return identities->bytes / sizeof(uint64_t);
}

static void sort(struct own_array *identities)
{
    sort_in_place(identities->data, count_of(identities), sizeof(uint64_t), compare);
}

bool leak_claims_include(const struct own_array *identities, uint64_t identity)
{
    return identities->bytes &&
           bsearch(&identity, identities->data, count_of(identities), sizeof identity, compare);
}

/* Adds to `taken` what this part of the file holds of `wanted`. */
static void read_claims(int file, int64_t offset, int64_t end, const struct own_array *wanted,
                        struct own_array *taken)
{
    uint64_t claims[IDENTITIES_PER_READ];
    for (size_t bytes = 1; offset < end && bytes; offset += (int64_t)bytes) {
        bytes = file_read_at(file, offset, claims, size_min(sizeof claims, end - offset));
        for (size_t i = 0; i < bytes / sizeof *claims; i++) {
            if (leak_claims_include(wanted, claims[i]))
                own_array_append(taken, &claims[i], sizeof *claims);
        }
    }
    sort(taken);
}

static void remove_all(struct own_array *identities, const struct own_array *unwanted)
{
    uint64_t *items = (uint64_t *)identities->data;
    size_t kept = 0;
    for (size_t i = 0; i < count_of(identities); i++) {
        if (!leak_claims_include(unwanted, items[i]))
            items[kept++] = items[i];
    }
    identities->bytes = kept * sizeof *items;
}

/* Appends do not mix, so their order decides between relatives that end at the same time. */
static void claim_in(int file, struct own_array *wanted, struct own_array *taken)
{
    int64_t read_bytes = file_version_of(file).bytes;
    read_bytes -= read_bytes % (int64_t)sizeof(uint64_t);
    read_claims(file, 0, read_bytes, wanted, taken);
    remove_all(wanted, taken);
    if (wanted->bytes && descriptor_write(file, wanted->data, wanted->bytes) == 0)
        read_claims(file, read_bytes, file_position(file) - (int64_t)wanted->bytes, wanted, taken);
}

void leak_claims_make(struct own_array *identities)
{
    struct own_array taken = {0};
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%" PRIx64 RUN_CLAIMS_SUFFIX, settings.run_folder,
             leak_family_identity());
    int file = descriptor_open(path, O_RDWR | O_APPEND | O_CREAT | O_NOFOLLOW);
    if (file >= 0) {
        sort(identities);
        claim_in(file, identities, &taken);
        descriptor_close(file);
    }
    own_array_free(identities);
    *identities = taken;
}
