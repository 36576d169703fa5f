/* Reads a function's types from DWARF. */
#pragma once

#include "report/model/signature.h"

#include <elfutils/libdw.h>

/* Takes a function or an inlined call. */
enum signature signature_of(Dwarf_Die *function);
