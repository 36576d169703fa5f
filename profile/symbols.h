/* Names locations from their modules' ELF symbol tables: .symtab, or else .dynsym. A symbol names
 * only the addresses within its size. No malloc and no lock; needs a side stack's room. */
#pragma once

#include "profile/locations.h"

/* Call it once, after the last location was added. False if memory ran out for some of them. */
bool symbols_name_locations(struct locations *locations);
