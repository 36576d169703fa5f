/* A table keeps each of its 200 columns in a block of its own, and is filled row by row. If the
 * blocks all start at one offset in a page, a row's cells fight for one cache set. */
#include "workload.h"

enum { COLUMNS = 200, ROWS = 25000, PASSES = 40 };

int main(void)
{
    static uint32_t *columns[COLUMNS];
    for (size_t column = 0; column < COLUMNS; column++)
        columns[column] = allocated(calloc(ROWS, sizeof **columns));
    for (size_t pass = scaled(PASSES); pass > 0; pass--) {
        for (size_t row = 0; row < ROWS; row++) {
            for (size_t column = 0; column < COLUMNS; column++)
                columns[column][row] += row;
        }
    }
    uint64_t checksum = 0;
    for (size_t column = 0; column < COLUMNS; column++) {
        checksum += columns[column][column];
        free(columns[column]);
    }
    return finish(checksum);
}
